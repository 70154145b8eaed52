package controller

import (
	"context"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// standInAfter is how long the acting member has to write a floor that has risen.
const standInAfter = 5 * time.Second

// standIn writes a risen floor, or a recovery's epoch, that the acting member has not. That member may
// reach Kubernetes and none of the others, and would then keep the Lease and its
// old copy for as long as the partition lasts. The write shows it that it is
// behind, and it yields.
func (r *reconciler) standIn(ctx context.Context, holdsLease func() bool) {
	for ctx.Err() == nil {
		changed := r.store.Changed()
		in, _ := r.store.Intent()
		select {
		case <-ctx.Done():
			return
		case <-r.clock.After(standInAfter):
		}
		if err := r.raiseIfOverdue(ctx, in, holdsLease()); err != nil {
			r.log.Debug("cannot stand in for the acting member", "error", err)
			continue
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// raiseIfOverdue acts if Kubernetes has yet to hear of a rise or an epoch that an earlier intent already held.
func (r *reconciler) raiseIfOverdue(ctx context.Context, earlier intent.Intent, holdsLease bool) error {
	if earlier.Sizing == nil || holdsLease {
		return nil
	}
	if err := r.kubernetes.Err(); err != nil {
		return err
	}
	_, _, err := r.converge(ctx, r.who, func() (p plan.Plan, err error) {
		r.commands.yield(ctx)
		in, _ := r.store.Intent()
		err = r.view(func(seen plan.Snapshot) {
			if now := r.clock.Now(); plan.Overtaken(earlier, seen, now) && plan.Overtaken(in, seen, now) {
				p = plan.Decide(in, seen, plan.Request{Now: now})
			}
		})
		return p, err
	})
	return err
}
