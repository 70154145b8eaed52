package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// Create fills an empty database that nobody else uses yet. The state needs an ancestry, which State.Next gives it.
func (s *Store) Create(ctx context.Context, state State, authority trust.Authority, history []intent.HistoryEntry) error {
	return s.retry(ctx, func(conn *sql.Conn) error {
		tx := &Tx{conn: conn}
		if err := tx.run(ctx, statement{query: `BEGIN IMMEDIATE`}); err != nil {
			return err
		}
		var tables int
		if err := conn.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_master`).Scan(&tables); err != nil {
			return err
		}
		if tables > 0 { // An earlier attempt did commit.
			discard(conn)
			return nil
		}
		if err := tx.run(ctx, statement{query: emptySchema}); err != nil {
			return err
		}
		if err := tx.migrate(ctx, s.migrations); err != nil {
			return err
		}
		tx.Record(history...)
		tx.queue(`COMMIT`)
		first := statement{
			`INSERT INTO cluster (id, epoch, generation, revision, authority, authority_key) VALUES (?, 0, 0, 0, ?, ?)`,
			[]any{state.Intent.Cluster, authority.Certificate, []byte(authority.Key)},
		}
		return tx.run(ctx, slices.Concat([]statement{first}, stateWrites(State{}, state), tx.queued)...)
	})
}
