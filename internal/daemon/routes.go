package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	lxd "github.com/canonical/lxd/shared/api"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/backup"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

const (
	// maxBody leaves room for the largest manifest, with every character escaped.
	maxBody = 7 * manifest.MaxSize
	// maxRestoreBody does the same for the largest backup.
	maxRestoreBody = 2 * backup.MaxSize
)

// nothing is the body of a request or of a response that has none.
type nothing struct{}

func (d *daemon) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /1.0", endpoint(d.describe))
	mux.Handle("POST /1.0/cluster/bootstrap", endpoint(d.bootstrap))
	mux.Handle("POST /1.0/cluster/tokens", endpoint(d.invite))
	mux.Handle("POST /1.0/cluster/join", endpoint(d.join))
	mux.Handle("POST /1.0/cluster/recover", endpoint(d.recoverAlone))
	mux.Handle("GET /1.0/cluster/members", endpoint(d.listMembers))
	mux.Handle("DELETE /1.0/cluster/members/{name}", endpoint(d.removeMember))
	mux.Handle("GET /1.0/backup", endpoint(d.createBackup))
	mux.Handle("POST /1.0/backup/restore", endpointUpTo(maxRestoreBody, d.restoreBackup))
	mux.Handle("GET /1.0/nodes", endpoint(d.listNodes))
	mux.Handle("PUT /1.0/nodes/{name}", endpoint(d.setNode))
	mux.Handle("DELETE /1.0/nodes/{name}", endpoint(d.removeNode))
	mux.Handle("PUT /1.0/credential", endpoint(d.connect))
	mux.Handle("DELETE /1.0/credential", endpoint(d.disconnect))
	mux.Handle("GET /1.0/intent", endpoint(d.showIntent))
	mux.Handle("GET /1.0/manifest", endpoint(d.showManifest))
	mux.Handle("GET /1.0/history", endpoint(d.history))
	mux.Handle("POST /1.0/deploy", endpoint(withContext(d.controller.Deploy)))
	mux.Handle("POST /1.0/resize", endpoint(withContext(d.controller.Resize)))
	mux.Handle("POST /1.0/take-over", endpoint(d.takeOver))
	mux.Handle("POST /1.0/release", endpoint(withContext(d.controller.Release)))
	mux.Handle("GET /1.0/rollout", endpoint(d.rollout))
	mux.Handle("PUT /1.0/pause", endpoint(withContext(d.controller.Pause)))
	mux.Handle("GET /1.0/status", endpoint(d.showStatus))
	mux.Handle("POST /1.0/check", endpoint(d.check))
	mux.Handle("POST /1.0/explain", endpoint(withContext(d.controller.Explain)))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		respond(w, nil, lxd.StatusErrorf(http.StatusNotFound, "no such route as %s %q", r.Method, r.URL.Path))
	})
	return mux
}

func (d *daemon) takeOver(r *http.Request, _ nothing) (api.Outcome, error) {
	return d.controller.TakeOver(r.Context())
}

func (d *daemon) rollout(r *http.Request, _ nothing) (api.Rollout, error) {
	return d.controller.Rollout(r.Context(), r.URL.Query().Get("after"))
}

// withContext makes a handler of a method that needs nothing of the request but its body.
func withContext[Body, Result any](method func(context.Context, Body) (Result, error)) func(*http.Request, Body) (Result, error) {
	return func(r *http.Request, body Body) (Result, error) { return method(r.Context(), body) }
}

// endpoint decodes a handler's request, and puts its result or its error in LXD's envelope.
func endpoint[Body, Result any](handle func(*http.Request, Body) (Result, error)) http.Handler {
	return endpointUpTo(maxBody, handle)
}

func endpointUpTo[Body, Result any](limit int64, handle func(*http.Request, Body) (Result, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var body Body
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&body); err != nil && !errors.Is(err, io.EOF) {
			respond(w, nil, lxd.StatusErrorf(http.StatusBadRequest, "cannot read the request: %w", err))
			return
		}
		result, err := handle(r, body)
		respond(w, result, err)
	})
}

func respond(w http.ResponseWriter, result any, err error) {
	code := http.StatusOK
	envelope := lxd.ResponseRaw{Type: lxd.SyncResponse, Status: lxd.Success.String(), StatusCode: int(lxd.Success), Metadata: result}
	if err != nil {
		code = statusOf(err)
		envelope = lxd.ResponseRaw{Type: lxd.ErrorResponse, Code: code, Error: err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(envelope) // It fails only if the client has gone.
}

func statusOf(err error) int {
	if code, found := lxd.StatusErrorMatch(err); found {
		return code
	}
	f, refused := errors.AsType[finding.Finding](err)
	switch {
	case errors.As(err, new(controller.InvalidError)):
		return http.StatusBadRequest
	case errors.As(err, new(controller.ForbiddenError)):
		return http.StatusForbidden
	case errors.Is(err, intent.ErrNoSuchNode):
		return http.StatusNotFound
	case errors.Is(err, cluster.ErrNoQuorum), f.Code == finding.KubernetesUnreachable:
		return http.StatusServiceUnavailable
	case errors.Is(err, cluster.ErrNotMember), refused:
		return http.StatusConflict
	default:
		return http.StatusInternalServerError
	}
}

// badRequest marks an error, if there is one, as the caller's.
func badRequest(err error) error {
	if err == nil || statusOf(err) != http.StatusInternalServerError {
		return err
	}
	return lxd.StatusErrorf(http.StatusBadRequest, "%w", err)
}

func conflict(format string, args ...any) error {
	return lxd.StatusErrorf(http.StatusConflict, format, args...)
}
