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
	testimonyPath = "/1.0/peer/failover/testimony"
	// maxTestimony has room for over 40,000 pods.
	maxTestimony = 4 << 20
)

// Handler serves the routes under /1.0/peer/failover/ to callers that are known to be members.
func (w *Watcher) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+testimonyPath, func(rw http.ResponseWriter, r *http.Request) {
		var asked []types.UID
		for _, uid := range r.URL.Query()["pod"] {
			asked = append(asked, types.UID(uid))
		}
		rw.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(rw).Encode(w.roster.testify(asked, time.Now())) // The caller has gone.
	})
	return mux
}

// hear gathers the testimony of every observer that gives it in time.
func (w *Watcher) hear(ctx context.Context, view View, asked []types.UID, patience time.Duration) hearing {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	observers := view.observers()
	answers := make([]testimony, len(observers))
	var calls sync.WaitGroup
	for i, observer := range observers {
		if observer.Name == view.Self {
			answers[i] = w.roster.testify(asked, time.Now())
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
	h := hearing{view: view, testimony: map[string]testimony{}}
	for i, sights := range answers {
		if sights != nil {
			h.testimony[observers[i].Name] = sights
		}
	}
	return h
}

func (w *Watcher) ask(ctx context.Context, observer Member, asked []types.UID) (testimony, error) {
	values := url.Values{}
	for _, uid := range asked {
		values.Add("pod", string(uid))
	}
	address := url.URL{Scheme: "https", Host: observer.Address, Path: testimonyPath, RawQuery: values.Encode()}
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
	var sights testimony
	if err := json.NewDecoder(io.LimitReader(response.Body, maxTestimony)).Decode(&sights); err != nil {
		return nil, err
	}
	return sights, nil
}
