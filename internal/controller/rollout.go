package controller

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// longPoll is how long a request for the rollout waits for a change.
const longPoll = 30 * time.Second

// Rollout returns the state of the pods as soon as its tag differs from after, or in half a minute.
func (c *Controller) Rollout(ctx context.Context, after string) (api.Rollout, error) {
	conn, err := c.liveConnection(ctx)
	if err != nil {
		return api.Rollout{}, err
	}
	replaced := c.connectionChanged.Next()
	timeout := c.Clock.After(longPoll)
	for {
		changed := conn.mirror.Changed()
		var rollout api.Rollout
		if err := cmp.Or(conn.view(func(seen plan.Snapshot) { rollout.Progress = api.Progress(seen.Rollout()) }), conn.mirror.Err()); err != nil {
			return rollout, unreachable(err)
		}
		rollout.Tag = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, rollout.Progress)))
		if rollout.Tag != after {
			return rollout, nil
		}
		select {
		case <-changed:
		case <-replaced:
			return rollout, nil // This mirror has stopped. The next request gets the new one.
		case <-timeout:
			return rollout, nil
		case <-ctx.Done():
			return rollout, nil
		}
	}
}
