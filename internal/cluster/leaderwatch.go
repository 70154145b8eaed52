package cluster

import (
	"errors"
	"slices"
	"time"

	"github.com/canonical/go-dqlite/v3/client"
)

// maxLeaderless is how long a voter may be left out, before and again after its node is restarted.
const maxLeaderless = 3 * heartbeat

// leaderWatch notices a voter whose node runs and takes no part. dqlite stops
// a node that cannot write, or whose entries conflict with the leader's, and tells nobody.
type leaderWatch struct {
	*session
	// since is when the node last had a leader, or a reason to have none.
	since              time.Time
	wasFull, restarted bool
}

func (w *leaderWatch) observe(own view) {
	votes := slices.Contains(w.state().Votes.Voters, w.self.ID)
	switch {
	case own.Full:
		w.wasFull = true
	case own.Leader != 0 || !votes:
		w.wasFull, w.restarted = false, false
	case own.Fault != "":
	case w.wasFull:
		w.wasFull = false
		w.replica.halt(errors.New("dqlite is being restarted, now that the disk has room"))
	case !w.isLeftOut():
	case time.Since(w.since) < maxLeaderless:
		return
	case !w.restarted:
		w.restarted = true
		w.replica.halt(errors.New("dqlite is being restarted, since it follows no leader"))
	case own.Fit: // That a node does not answer says nothing of its log. The machine may be short of memory.
		w.replica.condemn(errors.New("it neither leads nor follows, as after a rollback"))
	}
	w.since = time.Now()
}

// isLeftOut reports whether the node ought to have a leader: one at work counts on its vote and gets through to it, or it is the only voter.
func (w *leaderWatch) isLeftOut() bool {
	state, views := w.state(), w.survey(w.ctx)
	if leader, quorum := views.leader(); quorum {
		reached := func(p *peer) bool { return p.ID == leader && p.reached.Load() == w.replica.node.Load() }
		return slices.ContainsFunc(w.others(), reached) &&
			slices.Contains(views[leader].Nodes, client.NodeInfo{ID: w.self.ID, Address: w.self.Address, Role: client.Voter})
	}
	return len(state.Votes.Voters) == 1 && len(views) == len(state.Members)
}
