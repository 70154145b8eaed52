package failover

import (
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

// reportPath is the one that members of every release ask for.
const reportPath = "/1.0/peer/failover/testimony"

// Handler serves the routes under /1.0/peer/failover/ to callers that are known to be members.
func (w *Watcher) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET "+reportPath, observer.Handler(func(_ context.Context, asked []types.UID) report {
		return w.targets.report(asked, time.Now())
	}))
	return mux
}

// gatherReports collects the report of every observer that gives it in time.
func (w *Watcher) gatherReports(ctx context.Context, view View, asked []types.UID, patience time.Duration) vote {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return vote{view: view, reports: observer.Gather(view.observers(), func(member Member) (report, error) {
		if member.Name == view.Self {
			return w.targets.report(asked, time.Now()), nil
		}
		observations, err := observer.Call[report](ctx, w.config.Peers(), member, http.MethodGet, reportPath, asked)
		if err != nil {
			w.config.Log.Debug("Cannot ask an observer", "member", member.Name, "error", err)
		}
		return observations, err
	})}
}
