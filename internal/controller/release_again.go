package controller

import (
	"context"
	"errors"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// releaseRetry is how long a release that nobody is waiting for rests after a failure.
const releaseRetry = 10 * time.Second

// releaseAgain takes back what a member wrote because it had missed the release. It leaves every count as it is.
// Any member that knows of the release does it, since the one that wrote may never hear.
func (r *reconciler) releaseAgain(ctx context.Context) {
	for ctx.Err() == nil {
		intentChanged, kubeChanged := r.changes()
		_, _, err := r.converge(ctx, r.who, func() (p plan.Plan, err error) {
			r.commands.yield(ctx) // A release that has just begun may need the memory, to restore.
			if in, member := r.store.Intent(); member && in.Sizing == nil {
				err = r.view(func(seen plan.Snapshot) {
					if plan.MissedRelease(in, seen) {
						p = plan.Release(in, seen, plan.Request{Now: r.clock.Now()}, false)
					}
				})
			}
			return p, err
		})
		var retry <-chan time.Time
		if failure, failed := errors.AsType[*actionError](err); failed && ctx.Err() == nil {
			r.log.Warn("cannot take back what was written after the release; trying again", "error", failure)
			retry, kubeChanged = r.clock.After(releaseRetry), nil
		}
		select {
		case <-ctx.Done():
		case <-intentChanged:
		case <-kubeChanged:
		case <-retry:
		}
	}
}
