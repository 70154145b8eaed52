package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// Create fills an empty database that nobody else uses yet.
func (s *Store) Create(ctx context.Context, state State, authority trust.Authority, history []Entry) error {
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
		in := state.Intent
		tx.Record(history...)
		tx.queue(`INSERT INTO cluster (id, epoch, generation, revision, authority, authority_key) VALUES (?, ?, ?, ?, ?, ?)`,
			in.Cluster, in.Version.Epoch, in.Version.Generation, state.Revision, authority.Certificate, []byte(authority.Key))
		tx.queue(`COMMIT`)
		return tx.run(ctx, slices.Concat(intentWrites(plan.Intent{}, in), memberWrites(nil, state.Members), tx.queued)...)
	})
}
