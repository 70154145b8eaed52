package server

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	lxd "github.com/canonical/lxd/shared/api"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

// maxBody leaves room for the largest manifest with every character escaped, and for the largest backup with its quotes escaped.
const maxBody = 8 * manifest.MaxSize

// WithContext makes a handler of a method that needs nothing of the request but its body.
func WithContext[Body, Result any](method func(context.Context, Body) (Result, error)) func(*http.Request, Body) (Result, error) {
	return func(r *http.Request, body Body) (Result, error) { return method(r.Context(), body) }
}

// Handle serves a route. It decodes the request, and puts the result or the error in LXD's envelope.
func Handle[Body, Result any](mux *http.ServeMux, route api.Route[Body, Result], handle func(*http.Request, Body) (Result, error)) {
	mux.HandleFunc(string(route), func(w http.ResponseWriter, r *http.Request) {
		var body Body
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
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
	case errors.Is(err, api.ErrNoQuorum), f.Code == finding.KubernetesUnreachable:
		return http.StatusServiceUnavailable
	case errors.Is(err, api.ErrNotMember), errors.As(err, new(controller.ConflictError)), refused:
		return http.StatusConflict
	default:
		return http.StatusInternalServerError
	}
}

// BadRequest marks an error, if there is one, as the caller's.
func BadRequest(err error) error {
	if err == nil || statusOf(err) != http.StatusInternalServerError {
		return err
	}
	return lxd.StatusErrorf(http.StatusBadRequest, "%w", err)
}

// Conflict returns an error that says that the request does not fit what is stored.
func Conflict(format string, args ...any) error {
	return lxd.StatusErrorf(http.StatusConflict, format, args...)
}
