package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// State is what every member keeps a copy of. Like an Intent, it is a value that is never changed in place.
type State struct {
	// Revision rises with each change of the intent or of the members.
	Revision int64       `json:"revision"`
	Intent   plan.Intent `json:"intent"`
	// Members is sorted by name.
	Members []Member `json:"members"`
}

// Tx is a transaction. Replace Intent or Members to change them. Nothing is
// written until the function that was given the Tx has returned nil.
type Tx struct {
	Intent  plan.Intent
	Members []Member

	conn   *sql.Conn
	before State
	queued []statement
	// failure is the error of a read, which ends the attempt whatever its reader made of it.
	failure error
}

type statement struct {
	query string
	args  []any
}

// Authority returns the cluster's certificate authority.
func (tx *Tx) Authority(ctx context.Context) (trust.Authority, error) {
	var certificate, key []byte
	err := tx.conn.QueryRowContext(ctx, `SELECT authority, authority_key FROM cluster`).Scan(&certificate, &key)
	return trust.Authority{Certificate: certificate, Key: key}, tx.fail(err)
}

// outcome returns the state that the transaction leaves, and the writes that lead to it.
func (tx *Tx) outcome() (State, []statement) {
	after := tx.before
	var writes []statement
	if !plan.Same(tx.before.Intent, tx.Intent) {
		after.Intent = tx.Intent
		after.Intent.Cluster, after.Intent.Version = tx.before.Intent.Cluster, tx.before.Intent.Version
		after.Intent.Version.Generation++
		after.Revision = tx.before.Revision + 1
		writes = intentWrites(tx.before.Intent, after.Intent)
	}
	if !slices.Equal(tx.before.Members, tx.Members) {
		after.Members = slices.SortedFunc(slices.Values(tx.Members), byName)
		after.Revision = tx.before.Revision + 1
		writes = append(writes, memberWrites(tx.before.Members, after.Members)...)
	}
	if after.Revision != tx.before.Revision {
		writes = append(writes, statement{
			`UPDATE cluster SET generation = ?, revision = ?`, []any{after.Intent.Version.Generation, after.Revision},
		})
	}
	return after, append(writes, tx.queued...)
}

func (tx *Tx) queue(query string, args ...any) {
	tx.queued = append(tx.queued, statement{query, args})
}

func (tx *Tx) fail(err error) error {
	if err != nil {
		tx.failure = err
	}
	return err
}

func (tx *Tx) run(ctx context.Context, statements ...statement) error {
	for _, s := range statements {
		if _, err := tx.conn.ExecContext(ctx, s.query, s.args...); err != nil {
			return err
		}
	}
	return nil
}

// batchSize keeps each statement short, so that a working leader is never long silent.
const batchSize = 1000

// batched runs query on the rows, passed as one JSON array, since a statement takes only so many parameters.
func batched[T any](query string, rows []T) []statement {
	var statements []statement
	for batch := range slices.Chunk(rows, batchSize) {
		statements = append(statements, statement{query, []any{encode(batch)}})
	}
	return statements
}

func encode[T any](value T) string {
	encoded, _ := json.Marshal(value) // Every stored type encodes.
	return string(encoded)
}

func eachRow(ctx context.Context, conn *sql.Conn, s statement, scan func(*sql.Rows) error) error {
	rows, err := conn.QueryContext(ctx, s.query, s.args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
