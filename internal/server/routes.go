package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	lxd "github.com/canonical/lxd/shared/api"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

func (s Server) routes() http.Handler {
	mux := s.Routes
	Handle(mux, api.GetServer, s.describe)
	Handle(mux, api.GetManifest, s.showManifest)
	Handle(mux, api.PutPause, refusable(s, s.Controller.Pause))
	Handle(mux, api.GetStatus, WithContext(s.status))
	Handle(mux, api.PostCheck, refusable(s, s.check))
	Handle(mux, api.PostExplain, refusable(s, s.Controller.Explain))
	Handle(mux, api.GetHistory, s.showHistory)
	Handle(mux, api.PostDrill, refusable(s, s.Controller.Drill))
	Handle(mux, api.GetRollout, s.showRollout)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		respond(w, nil, lxd.StatusErrorf(http.StatusNotFound, "no such route as %s %q", r.Method, r.URL.Path))
	})
	return mux
}

func (s Server) isMember() bool { return s.Controller.Peers.Name() != "" }

func (s Server) describe(r *http.Request, _ api.Nothing) (api.Server, error) {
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

func (s Server) showManifest(r *http.Request, _ api.Nothing) (manifest.Manifest, error) {
	in, err := s.Controller.RecentIntent(r.Context())
	return in.Settings(), err
}

func (s Server) showHistory(r *http.Request, _ api.Nothing) ([]api.HistoryEntry, error) {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "0"))
	if err != nil || limit < 0 {
		return nil, BadRequest(errors.New("the limit must be a whole number, or 0 for none"))
	}
	var since time.Time
	if asked := r.URL.Query().Get("since"); asked != "" && since.UnmarshalText([]byte(asked)) != nil {
		return nil, BadRequest(errors.New("since must be a time such as 2026-03-01T22:00:00Z"))
	}
	return s.Controller.ReadHistory(r.Context(), since, limit)
}

func (s Server) showRollout(r *http.Request, _ api.Nothing) (api.Rollout, error) {
	return s.Controller.Rollout(r.Context(), r.URL.Query().Get("after"))
}

// status asks every source at once, and none for long, so that it answers whatever is frozen.
func (s Server) status(ctx context.Context, _ api.Nothing) (api.Status, error) {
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
	status.Findings = s.Controller.Host.Show(append(status.Findings, findings...))
	status.AtRisk = slices.ContainsFunc(status.Findings, func(f finding.Finding) bool { return f.Severity == finding.Critical })
	return status, nil
}

func (s Server) check(ctx context.Context, asked api.CheckRequest) (api.Check, error) {
	if !s.isMember() {
		return api.Check{}, api.ErrNotMember
	}
	return s.Controller.Check(ctx, asked)
}

// refusable is WithContext for a method that a finding may make fail.
func refusable[Body, Result any](s Server, method func(context.Context, Body) (Result, error)) func(*http.Request, Body) (Result, error) {
	return func(r *http.Request, body Body) (Result, error) {
		result, err := method(r.Context(), body)
		if f, found := errors.AsType[finding.Finding](err); found && f != f.On(s.Controller.Host) {
			err = lxd.NewStatusError(statusOf(err), strings.Replace(err.Error(), f.Error(), f.On(s.Controller.Host).Error(), 1))
		}
		return result, err
	}
}
