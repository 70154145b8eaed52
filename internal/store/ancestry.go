package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"strings"
)

// Head names a state that has been committed. It writes nothing, so a deposed leader may give an old one.
func (s *Store) Head(ctx context.Context) (head Head, err error) {
	err = s.readRow(ctx, statement{query: `SELECT revision, ancestry.id FROM cluster JOIN ancestry USING (revision)`}, &head.Revision, &head.ID)
	return head, err
}

// readState reads the state that the transaction found. It reads only the head if that is the caller's own,
// and the intent only if it may differ from the caller's.
func readState(ctx context.Context, conn *sql.Conn, known State) (State, error) {
	var state State
	var head Head
	in := &state.Intent
	err := conn.QueryRowContext(ctx, `SELECT cluster.id, epoch, generation, revision, ancestry.id, author FROM cluster JOIN ancestry USING (revision)`).
		Scan(&in.Cluster, &in.Version.Epoch, &in.Version.Generation, &head.Revision, &head.ID, &state.Author)
	if err != nil || head == known.Head() {
		return known, err
	}

	var ancestry string
	var votes []byte
	err = conn.QueryRowContext(ctx, `SELECT group_concat(id), coalesce((SELECT value FROM settings WHERE name = 'votes'), '{}')
		FROM (SELECT id FROM ancestry ORDER BY revision)`).Scan(&ancestry, &votes)
	if err != nil {
		return State{}, err
	}
	state.Revision, state.Ancestry = head.Revision, strings.Split(ancestry, ",")
	if err := json.Unmarshal(votes, &state.Votes); err != nil {
		return State{}, err
	}
	if state.Members, err = readMembers(ctx, conn); err != nil {
		return State{}, err
	}
	if state.Removals, err = readRemovals(ctx, conn); err != nil {
		return State{}, err
	}
	if state.Includes(known.Head()) && in.Version == known.Intent.Version {
		state.Intent = known.Intent
		return state, nil
	}
	state.Intent, err = readIntent(ctx, conn, in.Cluster, in.Version)
	return state, err
}

// stateWrites returns the statements that turn a state into one of its descendants.
func stateWrites(before, after State) []statement {
	// The rows go in ahead of the revision, or the trigger would name it.
	added := after.Ancestry[max(0, len(after.Ancestry)-int(after.Revision-before.Revision)):]
	version := after.Intent.Version
	writes := []statement{
		{
			`INSERT INTO ancestry (revision, id, author) SELECT ? + key, value, ? FROM json_each(?)`,
			[]any{after.Revision + 1 - int64(len(added)), string(after.Author), encode(added)},
		},
		{`UPDATE cluster SET epoch = ?, generation = ?, revision = ?`, []any{version.Epoch, version.Generation, after.Revision}},
	}
	if !before.Votes.Equal(after.Votes) {
		writes = append(writes, statement{`REPLACE INTO settings VALUES ('votes', ?)`, []any{encode(after.Votes)}})
	}
	writes = append(writes, memberWrites(before, after)...)
	return append(writes, intentWrites(before.Intent, after.Intent)...)
}
