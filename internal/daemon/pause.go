package daemon

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/store"
)

// pause needs neither the database nor the Lease.
func (d *daemon) pause(r *http.Request, asked api.Pause) (api.Pause, error) {
	s, err := d.liveSession(r.Context())
	ctx, cancel := context.WithTimeout(r.Context(), writeTimeout)
	defer cancel()
	if s != nil && s.mirror.Stale() {
		err = s.mirror.Refresh(ctx) // The loop still writes then, and the Deployment can still be seen.
	}
	if err != nil {
		return asked, err
	}
	var paused bool
	if err := s.mirror.View(func(seen plan.Observation) { paused = seen.Paused() }); err != nil || paused == asked.Paused {
		return asked, err
	}
	in, _ := s.cluster.Intent()
	if rival, found, _ := s.rival(in); found && !in.MayTakeOver(rival) { // A pause must not keep out one that is about to take over.
		refusal := rival.Refusal(in, s.mirror.Target())
		refusal.Remedy = "run this on one of its members, or set the Deployment's annotation " + plan.PausedAnnotation + " with kubectl"
		return asked, fmt.Errorf("cannot pause or resume: %w", refusal)
	}
	if err := s.mirror.SetPaused(ctx, asked.Paused); err != nil {
		return asked, fmt.Errorf("cannot annotate %s: %w", s.mirror.Target(), err)
	}
	change := plan.Change{What: "writes", From: "on", To: "paused", Why: "pause"}
	if !asked.Paused {
		change = plan.Change{What: "writes", From: "paused", To: "on", Why: "resume"}
	}
	d.journal.add(store.Entry{Time: time.Now(), Who: d.operator(), Change: change})
	return asked, nil
}
