package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/cluster/trust"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/rpc"
)

const (
	// exchangeTimeout leaves room for the largest state.
	exchangeTimeout = 5 * time.Second
	// pushWait is the longest that a committed write waits for other members to have it too.
	pushWait = 250 * time.Millisecond
	// fanOut is how many members are asked at each heartbeat.
	fanOut = 3
)

// gossip is what two members tell each other: the name of the sender's state, and the state if the other may lack it.
// A state that holds nothing but a revision says that the receiver was removed.
type gossip struct {
	Format int `json:"format"`
	store.Head
	State *store.State `json:"state,omitempty"`
}

// publish takes in what the database has committed, and passes it on to the other members.
// It waits briefly for those that answer, so that the next command sees the
// change wherever it is run, and a recovery finds it on whoever survives.
func (s *session) publish(state store.State, conflicts states) {
	if state.HasRemoved(s.self.Key) {
		s.checkRemoval()
		return
	}
	if !s.copy.update(func(r record) record { return r.confirm(state, conflicts) }) {
		return
	}

	others := s.others()
	pushed, awaited := make(chan struct{}, len(others)), 0
	for _, p := range others {
		if p.silent.Load() {
			if p.pushing.TryAcquire(1) {
				s.spawn(func() { s.push(p) })
			}
		} else if s.spawn(func() {
			if p.pushing.Acquire(p.ctx, 1) == nil {
				s.push(p)
			}
			pushed <- struct{}{}
		}) {
			awaited++
		}
	}
	s.copy.save()
	for patience := time.After(pushWait); awaited > 0; awaited-- {
		select {
		case <-pushed:
		case <-patience:
			return
		}
	}
}

// push sends the copy to a member that lacks it, and unlocks p.pushing.
func (s *session) push(p *peer) {
	defer p.pushing.Release(1)
	if has := p.has.Load(); has == nil || *has != s.state().Head() {
		s.exchange(p.ctx, p, true)
	}
}

// compareCopies asks a few members, in turn, whether either has missed anything,
// and reports whether any answered. The first round asks all.
func (s *session) compareCopies(round int) bool {
	others := s.others()
	var (
		asked    sync.WaitGroup
		answered atomic.Bool
	)
	for i := range others {
		if round == 0 || i < fanOut {
			p := others[(round*fanOut+i)%len(others)]
			asked.Go(func() {
				if s.exchange(p.ctx, p, false) {
					answered.Store(true)
				}
			})
		}
	}
	asked.Wait()
	return answered.Load()
}

// exchange compares copies with a member, and reports whether it answered. Unless
// told to enclose the state at once, it does so only if the answer calls for it.
func (s *session) exchange(ctx context.Context, p *peer, enclose bool) bool {
	state, timeout := s.state(), exchangeTimeout
	told := gossip{Format: format, Head: state.Head()}
	if enclose {
		told.State = &state
	} else if p.has.Load() == nil || p.silent.Load() {
		timeout = pollTimeout // A frozen member must not slow the start or the heartbeat.
	}
	bounded, cancel := s.bound(ctx, timeout)
	defer cancel()
	answer, err := rpc.Call[gossip](bounded, s.transport, rpc.MaxMessage, http.MethodPost, p.Address, routeGossip, told)
	p.silent.Store(err != nil)

	var lacksIt bool
	switch refusal, _ := errors.AsType[*rpc.Error](err); {
	case err == nil:
		s.receive(p, answer)
		lacksIt = answer.Head != s.state().Head()
	case refusal == nil || refusal.NotListed == 0:
	case refusal.Removed:
		s.checkRemoval()
	case !s.joined() && s.joinOverdue():
		s.log.Info("forgetting a join that was never finished")
		s.markRemoved()
	default:
		lacksIt = true // Its copy is from before this member joined.
	}
	if lacksIt && !enclose && s.joined() {
		return s.exchange(ctx, p, true) || err == nil
	}
	return err == nil
}

func (s *session) receive(p *peer, n gossip) {
	p.has.Store(&n.Head)
	switch {
	case n.Format > format:
		s.schemaErr.note(errors.New("member "+p.Name+" keeps the record in a newer format; upgrade dnsfloor on this machine"),
			s.log, "holding the floor from the private copy")
	case n.State == nil:
	case len(n.State.Members) == 0 || n.State.HasRemoved(s.self.Key):
		s.checkRemoval()
	default:
		s.learn(p.Key, *n.State)
	}
}

// learn takes in another member's state.
func (s *session) learn(from trust.Fingerprint, state store.State) {
	_, listed := state.Member(s.self.Key)
	changed := s.copy.update(func(r record) record {
		if next := r.merge(from, state); listed || next.Head() == r.Head() {
			return next
		}
		return r // Being left out of a list is no removal.
	})
	s.copy.save()
	if len(s.copy.load().unproven) > 0 || changed && s.replica.alone.Load() {
		notify.Nudge(s.wake) // The database may be behind.
	}
}

func (s *session) serveGossip(r *http.Request, n gossip) (gossip, error) {
	caller := callerOf(r)
	caller.silent.Store(false)
	s.receive(caller, n)
	return s.answer(n), nil
}

// serveNewcomer answers a caller whom the copy does not list, if its state shows that the copy is out of date.
func (s *session) serveNewcomer(r *http.Request, n gossip) (gossip, error) {
	key, _ := trust.PeerKey(r.TLS)
	if n.Format > format || n.State == nil || !s.copy.load().provesMembership(key, *n.State) {
		return gossip{}, s.errNotListed(key)
	}
	s.receive(&peer{Member: Member{Key: key}}, n)
	return s.answer(n), nil
}

// answer encloses the state unless the caller has it, or is ahead and has yet to show its own.
func (s *session) answer(n gossip) gossip {
	state := s.state()
	answer := gossip{Format: format, Head: state.Head()}
	if s.joined() && n.Head != answer.Head && (n.Revision <= state.Revision || n.State != nil) {
		answer.State = &state
	}
	return answer
}

// notifyRemoved tells a member that it was removed. Its heartbeat would find out too.
func (s *session) notifyRemoved(ctx context.Context, m Member, revision int64) {
	ctx, cancel := s.bound(ctx, pollTimeout)
	defer cancel()
	_, _ = rpc.Call[gossip](ctx, oneOff(s.tls.Client(m.Key)), rpc.MaxMessage, http.MethodPost, m.Address, routeGossip,
		gossip{Format: format, Head: store.Head{Revision: revision}, State: &store.State{Revision: revision}})
}

// checkRemoval believes that the member was removed, unless the member is still let in by a quorum that is more than itself.
// The sender's record has then diverged from the database's.
func (s *session) checkRemoval() {
	views := s.pollViews(s.ctx)
	leader, quorum := views.leader()
	if s.ctx.Err() == nil && (!quorum || soleVoter(views[leader].Nodes, s.self.ID)) {
		s.markRemoved()
	}
}
