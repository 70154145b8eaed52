package cluster

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/store"
)

const (
	// exchangeTimeout leaves room for the largest state.
	exchangeTimeout = 5 * time.Second
	// pushWait is the longest that a committed write waits for other members to have it too.
	pushWait = 250 * time.Millisecond
	// fanOut is how many members are asked at each heartbeat.
	fanOut = 3
)

// news is what two members tell each other. Each encloses its state if it knows that the other lacks it.
type news struct {
	Format   int          `json:"format"`
	Revision int64        `json:"revision"`
	State    *store.State `json:"state,omitempty"`
}

// publish makes a committed state the copy here, and then on the other members.
// It waits briefly for those that answer, so that the next command sees the
// change wherever it is run, and a recovery finds it on whoever survives.
func (s *session) publish(state store.State) {
	if !s.enter() {
		return
	}
	defer s.tasks.Done()
	if !s.adopt(state) {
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
	s.save()
	for patience := time.After(pushWait); awaited > 0; awaited-- {
		select {
		case <-pushed:
		case <-patience:
			return
		}
	}
}

// push sends the copy to a member that lacks it, and releases p.pushing.
func (s *session) push(p *peer) {
	defer p.pushing.Release(1)
	if state := s.state(); p.has.Load() < state.Revision {
		s.exchange(p.ctx, p, &state)
	}
}

// compareCopies asks a few members, in turn, whether this one has missed anything. The first round asks all.
func (s *session) compareCopies(round int) {
	others := s.others()
	var asked sync.WaitGroup
	for i := range others {
		if round == 0 || i < fanOut {
			p := others[(round*fanOut+i)%len(others)]
			asked.Go(func() { s.exchange(p.ctx, p, nil) })
		}
	}
	asked.Wait()
}

func (s *session) exchange(ctx context.Context, p *peer, state *store.State) {
	timeout := exchangeTimeout
	if state == nil && p.silent.Load() {
		timeout = surveyTimeout // A frozen member must not slow the heartbeat for the others.
	}
	ctx, cancel := s.bound(ctx, timeout)
	defer cancel()
	answer, err := call[news](ctx, s.transport, http.MethodPost, p.Address, routeNews,
		news{Format: format, Revision: s.state().Revision, State: state})
	p.silent.Store(err != nil)
	if refusal, ok := errors.AsType[*remoteError](err); ok && refusal.NotMemberAt > 0 {
		s.disowned(refusal.NotMemberAt)
	} else if err == nil {
		s.hear(p, answer)
	}
}

func (s *session) hear(p *peer, n news) {
	p.has.Store(n.Revision)
	if n.Format > format {
		s.note(&s.schemaErr, errors.New("member "+p.Name+" keeps the intent in a newer format; upgrade dnsfloor on this machine"),
			"holding the floor from the private copy")
	} else if n.State != nil && s.adopt(*n.State) {
		s.save()
	}
}

func (s *session) serveNews(r *http.Request, n news) (news, error) {
	caller := callerOf(r)
	caller.silent.Store(false)
	s.hear(caller, n)
	state := s.state()
	answer := news{Format: format, Revision: state.Revision}
	if n.Revision < state.Revision && s.joined() {
		answer.State = &state
	}
	return answer, nil
}

// dismiss tells a member that it was removed, by a state that holds nothing else. Its heartbeat would find out too.
func (s *session) dismiss(ctx context.Context, m Member, revision int64) {
	ctx, cancel := s.bound(ctx, surveyTimeout)
	defer cancel()
	_, _ = call[news](ctx, oneOff(s.tls.Client(m.Key)), http.MethodPost, m.Address, routeNews,
		news{Format: format, Revision: revision, State: &store.State{Revision: revision}})
}
