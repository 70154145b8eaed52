package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	// databaseTimeout is the longest that holding the floor ever waits for dqlite.
	databaseTimeout = time.Second
	// databaseRest is how long the loop does without dqlite after it has failed.
	databaseRest = 3 * time.Second

	firstRetry = 200 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// loop is one term of holding the floor.
type loop struct {
	*session
	who string
	// leased is set on the member that holds the Lease. No other ever lowers or evicts.
	leased bool
	// databaseAt is when to ask dqlite again.
	databaseAt time.Time
	logged     map[plan.Code]bool
}

// lead holds the floor while this member has the Lease.
func (s *session) lead(ctx context.Context) {
	s.Log.Info("this member now holds the floor", "target", s.mirror.Target())
	s.hold(ctx, true)
}

// hold runs the loop until ctx ends, or another member knows more. Every change of
// the intent or in Kubernetes wakes it, and so does a moment that the plan names.
func (s *session) hold(ctx context.Context, leased bool) {
	l := loop{session: s, who: s.automatic(), leased: leased}
	retry := &backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: lastRetry}
	defer s.writeFailure.Store(nil)

	for ctx.Err() == nil {
		intentChanged, kubeChanged, linkChanged := s.cluster.Changed(), s.mirror.Changed(), s.link.Changed()
		last, err := l.pass(ctx)

		var wake <-chan time.Time
		switch {
		case ctx.Err() != nil, errors.Is(err, kube.ErrNotSynced):
		case err != nil:
			if s.writeFailure.Swap(&err) == nil {
				s.Log.Warn("cannot hold the floor; trying again", "error", err)
			}
			wake = time.After(retry.NextBackOff())
			if errors.Is(err, errDoesNotHold) {
				kubeChanged = nil // The loop's own writes would wake it, without end.
			}
		case last.Refusal != nil && last.Refusal.Code == plan.MemberBehind:
			s.Log.Warn("yielding to a member that knows more", "cause", last.Refusal.Message)
			return
		default:
			s.writeFailure.Store(nil)
			retry.Reset()
			l.logNew(last.Findings)
			wake = l.alarm(last)
		}

		select {
		case <-ctx.Done():
		case <-intentChanged:
		case <-kubeChanged:
		case <-linkChanged:
		case <-wake:
		}
	}
}

func (l *loop) pass(ctx context.Context) (plan.Plan, error) {
	last, _, err := l.converge(ctx, l.who, func() (plan.Plan, error) { return l.decide(ctx) })
	if last.Amended {
		l.withDatabase(ctx, func(ctx context.Context) error {
			_, err := l.cluster.Update(ctx, l.who, "following Kubernetes", func(in plan.Intent) (plan.Intent, error) {
				if in.Version != last.Intent.Version {
					return in, nil // The newer intent wakes the loop.
				}
				return last.Intent, nil
			})
			return err
		})
	}
	return last, err
}

// decide plans from this member's own copy of the intent, and asks the database only when the plan needs it.
func (l *loop) decide(ctx context.Context) (plan.Plan, error) {
	l.commands.yield(ctx)
	l.actions.plans.Inc()
	p, err := decide(l.mirror, l.heldIntent(), plan.Occasion{})
	if err != nil || !p.NeedsConfirming {
		return p, err
	}
	confirmed := l.withDatabase(ctx, func(ctx context.Context) error {
		_, err := l.cluster.Confirm(ctx)
		return err
	})
	return decide(l.mirror, l.heldIntent(), plan.Occasion{Confirmed: confirmed && l.leased && l.mirror.Live() && l.link.Err() == nil})
}

// withDatabase runs ask unless dqlite has just failed, and reports whether it succeeded.
func (l *loop) withDatabase(ctx context.Context, ask func(context.Context) error) bool {
	if time.Now().Before(l.databaseAt) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	if err := ask(ctx); err != nil {
		l.Log.Debug("doing without the database", "error", err)
		l.databaseAt = time.Now().Add(databaseRest)
		return false
	}
	return true
}

// alarm rings when the plan may change by itself, or when the database is worth another try.
func (l *loop) alarm(p plan.Plan) <-chan time.Time {
	wait := time.Until(p.Wake)
	if (p.NeedsConfirming || p.Amended) && (p.Wake.IsZero() || wait > databaseRest) {
		return time.After(databaseRest)
	}
	if p.Wake.IsZero() {
		return nil
	}
	return time.After(wait)
}

// logNew logs each finding once, when it appears.
func (l *loop) logNew(findings []plan.Finding) {
	present := make(map[plan.Code]bool, len(findings))
	for _, finding := range findings {
		if present[finding.Code] = true; !l.logged[finding.Code] {
			log := l.Log.Warn
			if finding.Severity == plan.Info {
				log = l.Log.Info
			}
			log(finding.Message, "code", finding.Code, "remedy", finding.Remedy)
		}
	}
	l.logged = present
}

// automatic is who made a change that nobody asked for, as the history shows it.
func (s *session) automatic() string { return "daemon on " + s.key.member }
