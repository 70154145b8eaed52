package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/canonical/go-dqlite/v3/client"
	"github.com/cenkalti/backoff/v5"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Raft trusts each node to remember its log and its votes. A member that has lost
// either never runs under its dqlite id again: it takes a new one, and an empty log.

func (s *session) startReplica() {
	s.inspectID()
	s.replica.start(s.ctx, s.checkPort())
	s.store.Reconnect() // A node that leads alone must not take another's database for its own.
	s.inspectLog()
}

// inspectReplica follows each comparison of copies, and opens the replica after the first that is enough.
func (s *session) inspectReplica(answered bool) {
	s.inspectID()
	if s.replica.isOpen() {
		return
	}
	s.inspectLog()
	// Only the others can tell a member without a log whether it has been given a vote since.
	if answered || !s.replica.blank.Load() || s.replica.unusable() {
		s.replica.open()
	}
}

// inspectLog gives up the empty log of a voter.
func (s *session) inspectLog() {
	if s.replica.blank.Load() && slices.Contains(s.state().Votes.Voters, s.self.ID) {
		s.replica.markUnusable(errEmptied)
	}
}

// inspectID gives up a log whose id the record has replaced, or lists as stale.
func (s *session) inspectID() {
	state := s.state()
	if recorded, listed := state.Member(s.self.Key); listed && recorded.ID != s.self.ID {
		s.replica.markUnusable(errors.New("it was replaced by a later one"))
	} else if slices.Contains(state.Votes.Stale, s.self.ID) {
		s.replica.markUnusable(errors.New("it may hold entries that the database has lost"))
	}
}

// maintain looks after this member's part in the database, at each heartbeat and when it is woken.
func (s *session) maintain() {
	watch := leaderWatch{session: s, since: time.Now()}
	for s.pause(s.wake) {
		ctx, cancel := s.bound(s.ctx, arrangeTimeout)
		own := s.view(ctx)
		var err error
		switch {
		case !s.isMember():
		case own.Leader == s.self.ID:
			err = s.leadRound(ctx)
		case s.copy.load().awaitsDatabase():
			_, err = s.commit(ctx, unchanged)
		}
		cancel()
		if own.Leader == 0 {
			s.takeBackVote()
		}
		watch.observe(own)
		if err = errors.Join(err, s.repairReplica()); err != nil {
			s.log.Debug("cannot look after the database", "error", err)
		}
	}
}

// repairReplica gets a replica that does not run going again, if that can be done.
func (s *session) repairReplica() error {
	switch {
	case s.ctx.Err() != nil:
		return s.ctx.Err()
	case s.replica.fault() == nil:
		s.replica.forgetAborts()
		return nil
	case diskIsFull(s.dir):
		return nil
	case !s.replica.unusable():
		s.startReplica()
		return nil
	case !s.isMember() || len(s.others()) == 0:
		return nil
	}
	id, err := s.renewID()
	if err == nil {
		s.restartWith(newLog{nodeID: id, why: "set this member's log aside, and started a new one"})
	}
	return err
}

// newLog is what replaces a session's log.
type newLog struct {
	nodeID uint64
	// write fills the log's directory. Without it the log starts empty.
	write func(dir string) error
	why   string
}

// restartWith asks for a session with another log, and waits for the end of this one.
func (s *session) restartWith(next newLog) {
	select {
	case s.renewed <- next:
	case <-s.ctx.Done():
	}
	<-s.ctx.Done()
}

// renewID records a new dqlite id for this member, and waits until the others have removed the old one.
func (s *session) renewID() (uint64, error) {
	ctx, cancel := s.bound(s.ctx, removeTimeout)
	defer cancel()
	if _, quorum := s.pollViews(ctx).leader(); !quorum {
		return 0, api.ErrNoQuorum
	}
	id := newNodeID()
	_, err := s.transact(ctx, func(_ context.Context, tx *store.Tx) error {
		at := slices.IndexFunc(tx.Members, func(m Member) bool { return m.Key == s.self.Key })
		if at < 0 {
			return api.ErrNotMember
		}
		tx.Members = slices.Clone(tx.Members)
		tx.Members[at].ID = id
		tx.Record(intent.Entries(s.now(), s.automatic(), intent.Change{What: "member " + s.self.Name, To: "a new log", Why: "its log could not be used"})...)
		return nil
	})
	if err != nil {
		return 0, err
	}
	_, err = backoff.Retry(ctx, func() (store.State, error) {
		if err := s.requestArrange(ctx); err != nil {
			return store.State{}, err
		}
		views := s.pollViews(ctx)
		leader, quorum := views.leader()
		if !quorum || !slices.ContainsFunc(views[leader].Nodes, func(n client.NodeInfo) bool { return n.ID == id }) {
			return store.State{}, errNotLeader
		}
		// No two nodes share an address, so the old id is gone, and for good once a later entry is committed.
		return s.transact(ctx, unchanged)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(200*time.Millisecond)))
	return id, err
}

// automatic is who made a change that nobody asked for, as the history shows it.
func (s *session) automatic() string { return "daemon on " + s.self.Name }

// maxLeaderless is how long a voter may be left out, before and again after its node is restarted.
const maxLeaderless = 3 * heartbeat

// leaderWatch notices a voter, or a member chosen to be one, whose node runs and takes no part. dqlite stops
// a node that cannot write, or whose entries conflict with the leader's, and tells nobody.
type leaderWatch struct {
	*session
	// since is when the node last had a leader, or a reason to have none.
	since time.Time
	// due is when a node that has lost its leader is restarted, once, whatever the others do. It may be the one that their quorum lacks.
	due       time.Time
	restarted bool
}

func (w *leaderWatch) observe(own view) {
	votes := slices.Contains(w.state().Votes.Voters, w.self.ID)
	switch {
	case own.Full:
		w.due = time.Now()
	case own.Leader != 0 || !votes:
		w.due, w.restarted = time.Now().Add(maxLeaderless), false
	case own.Fault != "":
	case !w.due.IsZero() && time.Now().After(w.due):
		w.due, w.restarted = time.Time{}, w.isLeftOut()
		w.replica.halt(errors.New("dqlite is being restarted, since it follows no leader and may have failed to write"))
	case !w.isLeftOut():
	case time.Since(w.since) < maxLeaderless:
		return
	case !w.restarted:
		w.restarted = true
		w.replica.halt(errors.New("dqlite is being restarted, since it follows no leader"))
	case own.Fit: // That a node does not answer says nothing of its log. The machine may be short of memory.
		w.replica.markUnusable(errors.New("it neither leads nor follows, as after a rollback"))
	}
	w.since = time.Now()
}

// isLeftOut reports whether the node ought to have a leader: one at work counts on its vote and gets through to it, or it is the only voter.
func (w *leaderWatch) isLeftOut() bool {
	state, views := w.state(), w.pollViews(w.ctx)
	if leader, quorum := views.leader(); quorum {
		reached := func(p *peer) bool { return p.ID == leader && p.reached.Load() == w.replica.node.Load() }
		voter := slices.Contains(views[leader].Nodes, client.NodeInfo{ID: w.self.ID, Address: w.self.Address, Role: client.Voter})
		// One that is still to get its vote may just be slow to catch up, so it is only restarted, and only once.
		return slices.ContainsFunc(w.others(), reached) && (voter || !w.restarted)
	}
	return len(state.Votes.Voters) == 1 && len(views) == len(state.Members)
}
