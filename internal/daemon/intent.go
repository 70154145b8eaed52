package daemon

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/store"
)

// recentIntent is the database's intent or, when that is slow to come, this member's copy.
func (d *daemon) recentIntent(ctx context.Context) (plan.Intent, error) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	if in, err := d.cluster.Confirm(ctx); err == nil {
		return in, nil
	}
	in, member := d.cluster.Intent()
	if !member {
		return in, cluster.ErrNotMember
	}
	return in, nil
}

// heldIntent is the intent whose floor this member holds: its own copy or, while the record has diverged, the
// side that calls for most. That goes under the latest version of any side, which Kubernetes may have seen.
func (s *session) heldIntent() plan.Intent {
	held, _ := s.cluster.Intent()
	latest := held.Version
	floorOf := func(in plan.Intent) int {
		p, _ := decide(s.mirror, in, plan.Occasion{}) // Without a view of Kubernetes every floor is 0.
		return p.Floor
	}
	for _, rival := range s.cluster.RivalIntents() {
		if latest.Before(rival.Version) {
			latest = rival.Version
		}
		if held.Sizing != nil && rival.Sizing != nil && rival.Sizing.Target == held.Sizing.Target && floorOf(rival) > floorOf(held) {
			held = rival
		}
	}
	held.Version = latest
	return held
}

func (d *daemon) describe(r *http.Request, _ nothing) (api.Server, error) {
	in, _ := d.recentIntent(r.Context())
	self, _ := d.cluster.Self()
	server := api.Server{Version: Version, Member: self.Name, Cluster: in.Cluster}
	if in.Credential != nil {
		server.Connection = &in.Credential.Connection
	}
	if in.Sizing != nil {
		server.Managed = &in.Sizing.Target
	}
	return server, nil
}

func (d *daemon) showIntent(r *http.Request, _ nothing) (plan.Intent, error) {
	in, err := d.recentIntent(r.Context())
	in.Credential = nil
	return in, err
}

func (d *daemon) showManifest(r *http.Request, _ nothing) (manifest.Manifest, error) {
	in, err := d.recentIntent(r.Context())
	return in.Settings(), err
}

func (d *daemon) history(r *http.Request, _ nothing) ([]api.HistoryEntry, error) {
	limit := 0
	if asked := r.URL.Query().Get("limit"); asked != "" {
		var err error
		if limit, err = strconv.Atoi(asked); err != nil || limit < 0 {
			return nil, badRequest(errors.New("the limit must be a whole number, or 0 for none"))
		}
	}
	flushing, cancel := context.WithTimeout(r.Context(), databaseTimeout)
	defer cancel()
	d.journal.flush(flushing)

	entries, err := d.cluster.History(r.Context(), limit)
	// Actions are stored a moment after they are taken, and so can follow later changes.
	slices.SortStableFunc(entries, func(a, b store.Entry) int { return a.Time.Compare(b.Time) })
	history := make([]api.HistoryEntry, len(entries))
	for i, entry := range entries {
		history[i] = api.HistoryEntry{Time: entry.Time, Who: entry.Who, Change: entry.Change}
	}
	return history, err
}
