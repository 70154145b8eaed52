package daemon

import (
	"context"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// standInAfter is how long the acting member has to write a floor that has risen.
const standInAfter = 5 * time.Second

// standIn writes a risen floor, or a recovery's epoch, that the acting member has not. That member may
// reach Kubernetes and none of the others, and would then keep the Lease and its
// old copy for as long as the partition lasts. The write shows it that it is
// behind, and it yields.
func (s *session) standIn(ctx context.Context) {
	for ctx.Err() == nil {
		changed := s.cluster.Changed()
		in, _ := s.cluster.Intent()
		select {
		case <-ctx.Done():
			return
		case <-time.After(standInAfter):
		}
		if err := s.raiseIfOverdue(ctx, in); err != nil {
			s.Log.Debug("cannot stand in for the acting member", "error", err)
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// raiseIfOverdue acts if Kubernetes has yet to hear of a rise or an epoch that an earlier intent already held.
func (s *session) raiseIfOverdue(ctx context.Context, earlier plan.Intent) error {
	if earlier.Sizing == nil || s.elector.Holder() == s.key.member {
		return nil
	}
	if err := s.trouble(); err != nil {
		return err
	}
	_, _, err := s.converge(ctx, s.automatic(), func() (p plan.Plan, err error) {
		s.commands.yield(ctx)
		in, _ := s.cluster.Intent()
		err = s.mirror.View(func(seen plan.Observation) {
			if now := time.Now(); plan.Overtaken(earlier, seen, now) && plan.Overtaken(in, seen, now) {
				p = plan.Decide(in, seen, plan.Occasion{Now: now})
			}
		})
		return p, err
	})
	return err
}

// holdWithoutLease raises and repairs the floor for as long as no member holds the Lease and this one cannot
// take it. Every member may do so at once, since each write is a compare-and-swap.
func (s *session) holdWithoutLease(ctx context.Context) {
	stranded := func() bool { return s.elector.Err() != nil }
	changes := func() (_, _ <-chan struct{}) { return s.elector.ErrChanged(), nil }
	supervise(ctx, changes, stranded, func(ctx context.Context, _ bool) {
		for ctx.Err() == nil {
			caughtUp := s.cluster.Changed()
			s.hold(ctx, false)
			select {
			case <-ctx.Done():
			case <-caughtUp:
			}
		}
	})
}
