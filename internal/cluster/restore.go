package cluster

import (
	"context"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/store"
)

// Export returns the intent and the whole history, as the database held them at one moment.
func (c *Cluster) Export(ctx context.Context) (in intent.Intent, history []intent.HistoryEntry, err error) {
	state, err := c.read(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
		history, err = tx.History(ctx, 0)
		return err
	})
	return state.Intent, history, err
}

// Restore starts a cluster of one from a saved intent and history. The old members become plain nodes.
//
// The cluster gets an id of its own. A backup can be stale, or be restored twice, or while its members
// still run, and under their id it would share their account and take their writes for its own.
func (c *Cluster) Restore(ctx context.Context, who string, e Enrolment, saved intent.Intent, history []intent.HistoryEntry) error {
	const why = "backup restore"
	origin := intent.Change{What: "record", To: "that of cluster " + saved.Cluster + " at generation " + saved.Version.String(), Why: why}
	if saved.Sizing != nil {
		saved.Sizing = &intent.Sizing{Target: saved.Sizing.Target, Floor: saved.Sizing.Floor, Standby: saved.Sizing.Standby, Restored: true}
	}
	return c.startFrom(ctx, who, why, e, saved.WithSoleMember(""), slices.Concat(history, entries(c.now(), who, origin)))
}
