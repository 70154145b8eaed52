package store

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// Member is a machine that runs the daemon and belongs to the cluster.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address"`
	// ID is the member's number in dqlite. Like Key, it is new at each join.
	ID  uint64            `json:"id"`
	Key trust.Fingerprint `json:"key"`
}

func byName(a, b Member) int { return strings.Compare(a.Name, b.Name) }

func readMembers(ctx context.Context, conn *sql.Conn) ([]Member, error) {
	var members []Member
	err := eachRow(ctx, conn, statement{query: `SELECT name, address, dqlite_id, key FROM members ORDER BY name`}, func(rows *sql.Rows) error {
		var m Member
		var id int64
		err := rows.Scan(&m.Name, &m.Address, &id, &m.Key)
		m.ID = uint64(id) // SQLite's integers are signed; the bits are the same.
		members = append(members, m)
		return err
	})
	return members, err
}

func memberWrites(before, after []Member) []statement {
	var writes []statement
	for _, m := range before {
		if !slices.Contains(after, m) {
			writes = append(writes,
				statement{`DELETE FROM members WHERE name = ?`, []any{m.Name}},
				statement{`DELETE FROM receipts WHERE writer = ?`, []any{m.Name}})
		}
	}
	for _, m := range after {
		if !slices.Contains(before, m) {
			id := int64(m.ID) // SQLite's integers are signed; the bits are the same.
			writes = append(writes, statement{
				`INSERT INTO members (name, address, dqlite_id, key) VALUES (?, ?, ?, ?)`, []any{m.Name, m.Address, id, string(m.Key)},
			})
		}
	}
	return writes
}
