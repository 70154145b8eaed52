package daemon

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// longPoll is how long a request for the rollout waits for a change.
const longPoll = 30 * time.Second

func (d *daemon) rollout(r *http.Request, _ nothing) (api.Rollout, error) {
	s, err := d.liveSession(r.Context())
	if err != nil {
		return api.Rollout{}, err
	}
	replaced := d.sessionChanged.Next()
	timeout := time.After(longPoll)
	for {
		changed := s.mirror.Changed()
		var rollout api.Rollout
		if err := cmp.Or(s.mirror.View(func(seen plan.Observation) { rollout.Rollout = seen.Rollout() }), s.mirror.Err()); err != nil {
			return rollout, unreachable(err)
		}
		rollout.Tag = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, rollout.Rollout)))
		if rollout.Tag != r.URL.Query().Get("after") {
			return rollout, nil
		}
		select {
		case <-changed:
		case <-replaced:
			return rollout, nil // This mirror has stopped. The next request gets the new one.
		case <-timeout:
			return rollout, nil
		case <-r.Context().Done():
			return rollout, nil
		}
	}
}
