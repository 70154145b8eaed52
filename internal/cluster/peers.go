package cluster

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/dnsfloor/dnsfloor/internal/store"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// peer is what a session knows of one member.
type peer struct {
	Member
	// rival is set if the member's record has diverged from this one's. The two then share no database.
	rival bool
	// ctx ends when the member is removed or either field above changes, and takes its connections with it.
	ctx    context.Context // It is the peer's lifetime.
	cancel context.CancelFunc
	// pushing admits one push at a time; has names the state that the member last said it holds.
	pushing *semaphore.Weighted
	has     atomic.Pointer[store.Head]
	// silent is set while the member does not answer, so that writes do not wait for it.
	silent atomic.Bool
	// reached is the local node to which the member last opened a tunnel for raft.
	reached atomic.Pointer[node]
}

// peers holds the members that are let in, this one too.
type peers map[trust.Fingerprint]*peer

// following returns the peers of a record, and ends those that are no longer among them.
func (old peers) following(lifetime context.Context, r record) peers {
	next := make(peers, len(r.Members))
	for _, m := range r.Members {
		switch p := old[m.Key]; {
		case r.shutsOut(m.Key):
		case p != nil && p.Member == m && p.rival == r.isRival(m.Key):
			next[m.Key] = p
		default:
			ctx, cancel := context.WithCancel(lifetime)
			next[m.Key] = &peer{Member: m, rival: r.isRival(m.Key), ctx: ctx, cancel: cancel, pushing: semaphore.NewWeighted(1)}
		}
	}
	for key, p := range old {
		if next[key] != p {
			p.cancel()
		}
	}
	return next
}

// peerAt returns the member with this address, or nil.
func (s *session) peerAt(address string) *peer {
	for _, p := range s.copy.load().peers {
		if p.Address == address {
			return p
		}
	}
	return nil
}

// others returns every peer but this member, sorted by name.
func (s *session) others() []*peer {
	current := s.copy.load()
	var others []*peer
	for _, m := range current.Members {
		if p := current.peers[m.Key]; p != nil && m.Key != s.self.Key {
			others = append(others, p)
		}
	}
	return others
}
