package cluster

import (
	"context"
	"errors"
	"slices"

	"github.com/canonical/go-dqlite/v3/client"

	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/count"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// catchUp confirms that the leader's database holds all that the copy does, and gives it whatever it has lost.
func (l *leadership) catchUp(ctx context.Context) error {
	if _, err := l.commit(ctx, unchanged); !errors.Is(err, errBehind) {
		return err
	}
	l.compareCopies(0) // Another member may know more still.
	newest, nodes := l.state(), l.views[l.self.ID].Nodes
	if !holdsTheVotes(nodes, newest.Votes.Voters) {
		l.replica.markUnusable(errors.New("it was rolled back to before other members took the database over"))
		return errNotLeader
	}

	var lost int64
	_, err := l.store.Transact(ctx, store.State{}, func(tx *store.Tx) error {
		stored := tx.State
		if lost = 0; !tx.CatchUp(newest) {
			return nil
		}
		lost = newest.Revision - stored.Revision
		const why = "the database had lost changes, and got them back from a member's copy"
		version := intent.Change{What: "version", From: stored.Intent.Version.String(), To: newest.Intent.Version.String(), Why: why}
		tx.Record(intent.Entries(l.now(), l.automatic(), append([]intent.Change{version}, intent.Changes(stored.Intent, newest.Intent, why)...)...)...)
		if l.replica.alone.Load() && stored.Votes.Since != newest.Votes.Since {
			tx.Votes.Stale = nil
			for _, p := range l.others() {
				tx.Votes.Stale = append(tx.Votes.Stale, p.ID)
			}
		}
		return nil
	})
	if err != nil {
		return l.explain(ctx, err)
	}
	if lost > 0 {
		l.log.Warn("the database had lost changes, and got them back from the copy", "changes", lost)
	}
	_, err = l.commit(ctx, unchanged)
	return err
}

// holdsTheVotes reports whether most of the recorded voters are voters among nodes.
// If not, the nodes are those of a log that the cluster has left behind, and another may be at work.
func holdsTheVotes(nodes []client.NodeInfo, recorded []uint64) bool {
	held := count.If(votersAmong(nodes), func(id uint64) bool { return slices.Contains(recorded, id) })
	return len(recorded) == 0 || 2*held > len(recorded) // The oldest state directories record none.
}

// recordVoters notes in the record who votes, and who is about to. A disk that is
// rolled back to before a vote moved is therefore behind the copies, and is found out.
// The nodes are dqlite's, and next is the one that is about to get a vote, if any.
func (l *leadership) recordVoters(ctx context.Context, nodes []client.NodeInfo, next ...uint64) error {
	voters := slices.Sorted(slices.Values(append(votersAmong(nodes), next...)))
	pending := slices.Sorted(slices.Values(append(l.unaware(ctx, votersAmong(nodes)), next...)))
	if known := l.state().Votes; slices.Equal(voters, known.Voters) && slices.Equal(pending, known.Pending) {
		return nil
	}
	_, err := l.commit(ctx, func(_ context.Context, tx *store.Tx) error {
		if !slices.Equal(voters, tx.Votes.Voters) {
			tx.Votes.Voters, tx.Votes.Since = voters, tx.Revision+1
		}
		tx.Votes.Pending = pending
		return nil
	})
	return err
}

// prepareToShare comes before a node is given a greater role, and with it the log.
func (l *leadership) prepareToShare(ctx context.Context, n client.NodeInfo, role client.NodeRole) error {
	if l.replica.alone.Load() {
		// The member may know that this log has been rolled back.
		p := l.peerAt(n.Address)
		if p == nil || !l.exchange(ctx, p, false) {
			return errors.New("cannot compare records with " + n.Address)
		}
		if _, err := l.commit(ctx, unchanged); err != nil {
			return err
		}
		if l.copy.load().hasFork(p.Key) {
			return errors.New("the record of " + n.Address + " has diverged")
		}
	} else if role != client.Voter {
		return nil
	}
	nodes, err := l.dqlite.Cluster(ctx)
	if err == nil {
		err = l.recordVoters(ctx, nodes, n.ID)
	}
	if err == nil {
		l.replica.alone.Store(false)
	}
	return err
}

func votersAmong(nodes []client.NodeInfo) []uint64 {
	var ids []uint64
	for _, n := range nodes {
		if n.Role == client.Voter {
			ids = append(ids, n.ID)
		}
	}
	return ids
}
