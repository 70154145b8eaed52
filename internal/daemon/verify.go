package daemon

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// verifyEvery is longer than the Lease goes unrenewed. So a restore of etcd either breaks
	// the Lease's history, or undoes only changes that are still to be verified.
	verifyEvery = 4 * time.Second
	// refreshEvery is how often the whole view is verified while no Lease is held.
	refreshEvery = 20 * time.Second
)

// verify keeps the mirror from believing watches that a restore of etcd has left
// behind, and logs why Kubernetes cannot be seen. At rest it sends nothing.
func (s *session) verify(ctx context.Context) {
	var (
		// breaks is the elector's count when the mirror was last refreshed.
		breaks    int64
		refreshed time.Time
		logged    bool
	)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if s.link.Err() != nil {
			return // The link logs that itself.
		}
		ctx, cancel := context.WithTimeout(ctx, refreshEvery)
		defer cancel()
		var err error
		switch now := s.elector.Breaks(); {
		case s.mirror.Stale():
			err = errors.Join(s.mirror.Refresh(ctx), s.link.Relearn(ctx))
		case now != breaks, s.elector.Holder() == "" && time.Since(refreshed) > refreshEvery:
			if err = s.mirror.Refresh(ctx); err == nil {
				breaks, refreshed = now, time.Now()
			}
		default:
			err = s.mirror.VerifyChanges(ctx)
		}
		if err != nil {
			s.Log.Debug("cannot verify the view of Kubernetes", "error", err)
		}

		trouble := s.mirror.Err()
		if trouble != nil && !logged {
			finding := unreachable(trouble)
			s.Log.Warn(finding.Message, "code", finding.Code, "remedy", finding.Remedy)
		}
		logged = trouble != nil
	}, verifyEvery)
}
