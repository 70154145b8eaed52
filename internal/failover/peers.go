package failover

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// reportPath is the one that members of every release ask for.
	reportPath = "/1.0/peer/failover/testimony"
	// maxReportSize has room for over 40,000 pods.
	maxReportSize = 4 << 20
)

// Handler serves the routes under /1.0/peer/failover/ to callers that are known to be members.
func (w *Watcher) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+reportPath, func(rw http.ResponseWriter, r *http.Request) {
		var asked []types.UID
		for _, uid := range r.URL.Query()["pod"] {
			asked = append(asked, types.UID(uid))
		}
		rw.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(rw).Encode(w.targets.report(asked, time.Now())) // The caller has gone.
	})
	return mux
}

// gatherReports collects the report of every observer that gives it in time.
func (w *Watcher) gatherReports(ctx context.Context, view View, asked []types.UID, patience time.Duration) vote {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	observers := view.observers()
	answers := make([]report, len(observers))
	var calls sync.WaitGroup
	for i, observer := range observers {
		if observer.Name == view.Self {
			answers[i] = w.targets.report(asked, time.Now())
			continue
		}
		calls.Go(func() {
			var err error
			if answers[i], err = w.ask(ctx, observer, asked); err != nil {
				w.config.Log.Debug("Cannot ask an observer", "member", observer.Name, "error", err)
			}
		})
	}
	calls.Wait()
	v := vote{view: view, reports: map[string]report{}}
	for i, observations := range answers {
		if observations != nil {
			v.reports[observers[i].Name] = observations
		}
	}
	return v
}

func (w *Watcher) ask(ctx context.Context, observer Member, asked []types.UID) (report, error) {
	values := url.Values{}
	for _, uid := range asked {
		values.Add("pod", string(uid))
	}
	address := url.URL{Scheme: "https", Host: observer.Address, Path: reportPath, RawQuery: values.Encode()}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	response, err := w.config.Peers().Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answered %s", response.Status)
	}
	var observations report
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReportSize)).Decode(&observations); err != nil {
		return nil, err
	}
	return observations, nil
}
