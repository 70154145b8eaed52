package cluster

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/dnsfloor/dnsfloor/internal/store"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// snapshot is the private copy: a state that was committed, and the members that it lets in.
type snapshot struct {
	store.State
	peers map[trust.Fingerprint]*peer
}

// peer is what a session knows of one member, for as long as that is one.
type peer struct {
	Member
	// ctx ends when the member is removed, and takes its connections with it.
	ctx    context.Context // It is the peer's lifetime.
	cancel context.CancelFunc
	// pushing admits one push at a time; has is the latest revision that the member is known to hold.
	pushing *semaphore.Weighted
	has     atomic.Int64
	// silent is set while the member does not answer, so that writes do not wait for it.
	silent atomic.Bool
}

func newPeer(ctx context.Context, m Member) *peer {
	ctx, cancel := context.WithCancel(ctx)
	return &peer{Member: m, ctx: ctx, cancel: cancel, pushing: semaphore.NewWeighted(1)}
}

func (s *session) state() store.State { return s.copy.Load().State }

// joined reports whether the member's join was committed. Before that, its copy lists only the others.
func (s *session) joined() bool { return s.copy.Load().peers[s.self.Key] != nil }

func (s *session) isMember() bool {
	select {
	case <-s.removed:
		return false
	default:
		return s.joined()
	}
}

// peerAt returns the member with this address, or nil.
func (s *session) peerAt(address string) *peer {
	current := s.copy.Load()
	at := slices.IndexFunc(current.Members, func(m Member) bool { return m.Address == address })
	if at < 0 {
		return nil
	}
	return current.peers[current.Members[at].Key]
}

// others returns every member but this one, sorted by name.
func (s *session) others() []*peer {
	current := s.copy.Load()
	var others []*peer
	for _, m := range current.Members {
		if m.Key != s.self.Key {
			others = append(others, current.peers[m.Key])
		}
	}
	return others
}

// adopt makes a committed state the copy, in memory, and reports whether it was newer.
func (s *session) adopt(state store.State) bool {
	if !slices.Contains(state.Members, s.self) {
		s.disowned(state.Revision)
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.copy.Load()
	if state.Revision <= old.Revision || s.ctx.Err() != nil {
		return false
	}
	if state.Intent.Version == old.Intent.Version {
		state.Intent = old.Intent // Readers can then tell by its pointers that it is the same.
	}
	next := s.snapshotOf(state, old.peers)
	s.copy.Store(next)
	for key, p := range old.peers {
		if next.peers[key] == nil {
			p.cancel()
			s.transport.CloseIdleConnections()
		}
	}
	s.changes.Fire()
	return true
}

func (s *session) snapshotOf(state store.State, known map[trust.Fingerprint]*peer) *snapshot {
	peers := make(map[trust.Fingerprint]*peer, len(state.Members))
	for _, m := range state.Members {
		p := known[m.Key]
		if p == nil {
			p = newPeer(s.ctx, m)
		}
		peers[m.Key] = p
	}
	return &snapshot{State: state, peers: peers}
}

// disowned takes in that the state at this revision does not list the member.
// If that is later than one that did, the member was removed.
func (s *session) disowned(revision int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.removed:
		return
	default:
	}
	switch {
	case s.joined() && revision > s.state().Revision:
		s.log.Warn("this member was removed from the cluster, and drops its keys and data")
	case !s.joined() && revision >= s.state().Revision && s.joinOverdue():
		s.log.Info("forgetting a join that was never finished")
	default:
		return
	}
	close(s.removed)
	s.changes.Fire()
}

// save writes the copy to disk, if it has changed. The heartbeat tries again after a failure.
func (s *session) save() {
	s.saving.Lock()
	defer s.saving.Unlock()
	state := s.state()
	if state.Revision == s.saved {
		return
	}
	err := writeDocument(s.dir.copyFile(), state)
	if err == nil {
		s.saved = state.Revision
	}
	s.note(&s.saveErr, err, "the private copy of the intent is out of date on disk")
}
