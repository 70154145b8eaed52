package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/store"
)

const (
	// maxPasses bounds how often a plan is made again because its objects changed.
	maxPasses    = 12
	writeTimeout = 10 * time.Second
	// confirmedFor is how long an intent counts as current for lowering a count.
	// A member that stalls for longer, between reading it and writing, does not write.
	confirmedFor = 2 * time.Second
)

var errDoesNotHold = errors.New("the write does not hold; see whether an admission webhook changes it")

// actionError is the failure of one action.
type actionError struct {
	action plan.Action
	cause  error
}

func (e *actionError) Error() string { return fmt.Sprintf("%s: %v", e.action.Summary, e.cause) }
func (e *actionError) Unwrap() error { return e.cause }

// converge plans and acts until a plan has nothing left to do. It returns that
// plan and the actions taken.
func (s *session) converge(ctx context.Context, who string, decide func() (plan.Plan, error)) (last plan.Plan, taken []plan.Action, err error) {
	for range maxPasses {
		decided := time.Now()
		var undecided error
		if last, undecided = decide(); undecided != nil || len(last.Actions) == 0 {
			return last, taken, undecided
		}
		for _, action := range last.Actions {
			if err = s.take(ctx, who, action, decided); err != nil {
				break
			}
			taken = append(taken, action)
		}
		if errors.Is(err, kube.ErrStale) {
			if failure := s.refresh(ctx); failure != nil {
				return last, taken, failure
			}
		} else if err != nil && !errors.Is(err, kube.ErrForbidden) {
			return last, taken, err
		}
	}
	if err == nil {
		err = &actionError{last.Actions[0], errDoesNotHold}
	}
	return last, taken, err
}

func (s *session) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return s.mirror.Refresh(ctx)
}

func (s *session) take(ctx context.Context, who string, action plan.Action, decided time.Time) error {
	if action.Lowers && time.Since(decided) > confirmedFor {
		return &actionError{action, fmt.Errorf("%w, or this member is too slow to be sure", kube.ErrStale)}
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := s.mirror.Apply(ctx, action.Write); err != nil {
		if !errors.Is(err, kube.ErrStale) {
			s.actions.failed.Inc()
		}
		return &actionError{action, s.account.explain(ctx, err)}
	}
	if action.Kind == plan.Bookkeeping {
		s.Log.Debug(action.Summary, "why", action.Why)
	} else {
		s.report(who, action)
	}
	return nil
}

// report tells the log, the metrics, the history and Kubernetes' Events of an action. It does not block.
func (s *session) report(who string, action plan.Action) {
	now := time.Now()
	s.Log.Info(action.Summary, "why", action.Why, "by", who)
	s.actions.taken.WithLabelValues(string(action.Kind)).Inc()
	s.journal.add(store.Entry{Time: now, Who: who, Change: action.Change})
	select {
	case s.events <- kube.Event{
		Time: now, Member: s.key.member, Reason: string(action.Kind), Message: action.Summary + ": " + action.Why,
		Warning: action.Kind == plan.FloorRestored || action.Kind == plan.PodMarkedNotReady,
	}:
	default:
	}
}

// announce sends the Events. One that fails is still in the history and the log.
func (s *session) announce(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-s.events:
			sending, cancel := context.WithTimeout(ctx, writeTimeout)
			if err := s.mirror.Announce(sending, event); err != nil && ctx.Err() == nil {
				s.Log.Warn("an Event was lost", "error", err)
			}
			cancel()
		}
	}
}

// decide makes a plan from what the mirror shows now.
func decide(mirror *kube.Mirror, in plan.Intent, occasion plan.Occasion) (p plan.Plan, err error) {
	occasion.Now = time.Now()
	err = mirror.View(func(seen plan.Observation) { p = plan.Decide(in, seen, occasion) })
	return p, err
}
