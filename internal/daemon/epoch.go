package daemon

import (
	"context"
	"errors"
	"net/http"
	"time"

	lxd "github.com/canonical/lxd/shared/api"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// releaseRetry is how long a release that nobody is waiting for rests after a failure.
const releaseRetry = 10 * time.Second

func (d *daemon) takeOver(r *http.Request, _ nothing) (api.Outcome, error) {
	return d.size(r.Context(), order{Resize: api.Resize{TakeOver: true}, onlyTakesOver: true})
}

func needsAdministrator(refusal plan.Finding) error {
	return lxd.StatusErrorf(http.StatusForbidden, "cannot take over with the daemon's own token: %w", refusal)
}

// rival returns the claim that keeps this member from writing to Kubernetes, if there is one.
func (s *session) rival(in plan.Intent) (claim plan.Claim, found bool, err error) {
	err = s.mirror.View(func(seen plan.Observation) { claim, found = seen.Rival(in) })
	return claim, found, err
}

// releaseAgain takes back what a member wrote because it had missed the release. It leaves every count as it is.
// Any member that knows of the release does it, since the one that wrote may never hear.
func (s *session) releaseAgain(ctx context.Context) {
	for ctx.Err() == nil {
		intentChanged, kubeChanged := s.changes()
		_, _, err := s.converge(ctx, s.automatic(), func() (p plan.Plan, err error) {
			s.commands.yield(ctx) // A release that has just begun may need the memory, to restore.
			if in, member := s.cluster.Intent(); member && in.Sizing == nil {
				err = s.mirror.View(func(seen plan.Observation) {
					if plan.MissedRelease(in, seen) {
						p = plan.Release(in, seen, plan.Occasion{Now: time.Now()}, false)
					}
				})
			}
			return p, err
		})
		var retry <-chan time.Time
		if failure, failed := errors.AsType[*actionError](err); failed && ctx.Err() == nil {
			s.Log.Warn("cannot take back what was written after the release; trying again", "error", failure)
			retry, kubeChanged = time.After(releaseRetry), nil
		}
		select {
		case <-ctx.Done():
		case <-intentChanged:
		case <-kubeChanged:
		case <-retry:
		}
	}
}

// changes returns the channels that are closed at the next change of the intent and in Kubernetes.
func (s *session) changes() (intent, kubernetes <-chan struct{}) {
	return s.cluster.Changed(), s.mirror.Changed()
}
