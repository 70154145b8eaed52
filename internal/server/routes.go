package server

import (
	"context"
	"net/http"
	"slices"
	"sync"

	lxd "github.com/canonical/lxd/shared/api"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

func (s Server) routes() http.Handler {
	mux := s.Routes
	mux.Handle("GET /1.0", Endpoint(s.describe))
	mux.Handle("GET /1.0/manifest", Endpoint(s.showManifest))
	mux.Handle("PUT /1.0/pause", Endpoint(WithContext(s.Controller.Pause)))
	mux.Handle("GET /1.0/status", Endpoint(s.showStatus))
	mux.Handle("POST /1.0/check", Endpoint(s.check))
	mux.Handle("POST /1.0/explain", Endpoint(WithContext(s.Controller.Explain)))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		respond(w, nil, lxd.StatusErrorf(http.StatusNotFound, "no such route as %s %q", r.Method, r.URL.Path))
	})
	return mux
}

func (s Server) isMember() bool { return s.Controller.Peers.Name() != "" }

func (s Server) describe(r *http.Request, _ Nothing) (api.Server, error) {
	in, _ := s.Controller.RecentIntent(r.Context())
	server := api.Server{Version: Version, Member: s.Controller.Peers.Name(), Cluster: in.Cluster}
	if in.Credential != nil {
		server.Connection = &in.Credential.Connection
	}
	if in.Sizing != nil {
		server.Managed = &in.Sizing.Target
	}
	return server, nil
}

func (s Server) showManifest(r *http.Request, _ Nothing) (manifest.Manifest, error) {
	in, err := s.Controller.RecentIntent(r.Context())
	return in.Settings(), err
}

func (s Server) showStatus(r *http.Request, _ Nothing) (api.Status, error) {
	return s.status(r.Context())
}

// status asks every source at once, and none for long, so that it answers whatever is frozen.
func (s Server) status(ctx context.Context) (api.Status, error) {
	if !s.isMember() {
		return api.Status{}, api.ErrNotMember
	}
	var (
		asking   sync.WaitGroup
		members  []api.Member
		quorum   bool
		findings []finding.Finding
	)
	asking.Go(func() { members, quorum, findings = s.Membership.Survey(ctx) })
	status := s.Membership.Complete(s.Controller.Status(ctx))
	asking.Wait()

	status.Members, status.Quorum = members, quorum
	status.Findings = finding.Sorted(append(status.Findings, findings...))
	status.AtRisk = slices.ContainsFunc(status.Findings, func(f finding.Finding) bool { return f.Severity == finding.Critical })
	return status, nil
}

func (s Server) check(r *http.Request, asked api.CheckRequest) (api.Check, error) {
	if !s.isMember() {
		return api.Check{}, api.ErrNotMember
	}
	return s.Controller.Check(r.Context(), asked)
}
