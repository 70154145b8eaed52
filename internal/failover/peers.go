package failover

import (
	"context"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/observer"
)

const (
	// reportPath is the one that members of every release ask for.
	reportPath = "/1.0/peer/failover/testimony"
	// relearnInterval is how soon an observer that went back to an earlier release is noticed.
	relearnInterval = time.Minute
)

// Handler serves the routes under /1.0/peer/failover/ to callers that are known to be members.
func (w *Watcher) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+reportPath, observer.Handler(func(_ context.Context, asked []types.UID) report {
		return w.targets.report(asked, time.Now())
	}))
	return mux
}

// gatherVotes waits only briefly for an observer whose node is dead or has been silent for rounds, since a vote on a member's node always includes that dead observer.
func (w *Watcher) gatherVotes(ctx context.Context, view View) vote {
	now := time.Now()
	own := w.targets.report(nil, now)
	return w.gatherReports(ctx, view, w.targets.votedOn(now), func(member Member) time.Duration {
		node := view.NodeOf[member.Name]
		if view.Dead[node] || slices.ContainsFunc(view.Pods, func(p Pod) bool { return p.Node == node && own[p.UID].lost() }) {
			return round / 4
		}
		return round
	})
}

// gatherReports collects the report of every observer that gives it in time.
func (w *Watcher) gatherReports(ctx context.Context, view View, asked []types.UID, timeout func(Member) time.Duration) vote {
	reports := observer.Gather(view.observers(), func(member Member) (report, error) {
		if member.Name == view.Self {
			return w.targets.report(asked, time.Now()), nil
		}
		ctx, cancel := context.WithTimeout(ctx, timeout(member))
		defer cancel()
		observations, err := observer.Call[report](ctx, w.config.Peers(), member, http.MethodGet, reportPath, asked)
		if err != nil {
			w.config.Log.Debug("Cannot ask an observer", "member", member.Name, "error", err)
		}
		for _, s := range observations {
			w.claiming.Store(member, s.Claims)
			break
		}
		return observations, err
	})
	return vote{view: view, reports: reports, outdated: w.outdated(view)}
}

// outdated names the other observers whose last report was from a version that marks without a claim, or that never gave one.
func (w *Watcher) outdated(view View) (names []string) {
	for _, member := range view.observers() {
		if claims, _ := w.claiming.Load(member); claims != true && member.Name != view.Self {
			names = append(names, member.Name)
		}
	}
	return names
}

// learnVersions asks the observers ahead of need, since the one whose version matters to a vote is the one that cannot be reached.
func (w *Watcher) learnVersions(ctx context.Context) {
	for asked := time.Now(); ctx.Err() == nil; notify.Sleep(ctx, viewInterval) {
		if view := w.config.View(); view.observing() && (len(w.outdated(view)) > 0 || time.Since(asked) > relearnInterval) {
			asked = time.Now()
			w.gatherReports(ctx, view, nil, func(Member) time.Duration { return reportTimeout })
		}
	}
}
