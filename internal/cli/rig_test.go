package cli

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	lxd "github.com/canonical/lxd/shared/api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// rig runs commands in this process, against a daemon that gives scripted answers.
type rig struct {
	t      *testing.T
	dir    string
	env    map[string]string
	stdin  io.Reader
	daemon *http.ServeMux
	tune   func(*app)
}

func newRig(t *testing.T) *rig {
	dir, err := os.MkdirTemp("", "cli") //nolint:usetesting // A test's own directory can be too long for a socket.
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
	return &rig{t: t, dir: dir, env: map[string]string{"DNSFLOOR_STATE_DIR": dir}, stdin: strings.NewReader(""), tune: func(*app) {}}
}

func coredns() intent.Target { return intent.Target{Namespace: "kube-system", Deployment: "coredns"} }

// connectedRig has a daemon that manages CoreDNS.
func connectedRig(t *testing.T) *rig {
	r := newRig(t)
	answer(r, "GET /1.0", api.Server{
		Member: "ctl01", Cluster: "c1", Managed: new(coredns()),
		Connection: &intent.Connection{Target: coredns(), Server: "https://127.0.0.1:6443", Account: "dnsfloor", KubernetesUID: "k1"},
	})
	return r
}

func (r *rig) handle(pattern string, handler http.HandlerFunc) {
	if r.daemon == nil {
		listener, err := net.Listen("unix", filepath.Join(r.dir, api.SocketName))
		require.NoError(r.t, err)
		r.daemon = http.NewServeMux()
		server := &http.Server{Handler: r.daemon}
		go func() { assert.ErrorIs(r.t, server.Serve(listener), http.ErrServerClosed) }()
		r.t.Cleanup(func() { assert.NoError(r.t, server.Close()) })
	}
	r.daemon.Handle(pattern, handler)
}

// answer gives the answers in turn, and then hangs as a long poll does. A single answer repeats.
// It returns the bodies of the requests.
func answer[T any](r *rig, pattern string, answers ...T) <-chan string {
	bodies, queue := make(chan string, 100), make(chan T, len(answers))
	for _, a := range answers {
		queue <- a
	}
	r.handle(pattern, func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		bodies <- string(body)
		select {
		case next := <-queue:
			if len(answers) == 1 {
				queue <- next
			}
			_ = json.NewEncoder(w).Encode(lxd.ResponseRaw{Type: lxd.SyncResponse, Metadata: next})
		case <-request.Context().Done():
		}
	})
	return bodies
}

func (r *rig) refuse(pattern, message string) {
	r.handle(pattern, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(lxd.ResponseRaw{Type: lxd.ErrorResponse, Code: http.StatusConflict, Error: message})
	})
}

type result struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

func (r *rig) run(args ...string) result { return r.runUntil(r.t.Context(), args...) }

func (r *rig) runUntil(ctx context.Context, args ...string) result {
	var stdout, stderr strings.Builder
	a := newApp(Env{Stdin: r.stdin, Stdout: &stdout, Stderr: &stderr, Getenv: func(key string) string { return r.env[key] }})
	r.tune(a)
	code := a.execute(ctx, a.rootCommand(), args)
	return result{t: r.t, code: code, stdout: stdout.String(), stderr: stderr.String()}
}

func (r result) ok() result {
	r.t.Helper()
	require.Equal(r.t, exitOK, r.code, r.stderr)
	return r
}

// fails checks that the command ended with one error, on its last line, which says all of these things.
func (r result) fails(code int, says ...string) {
	r.t.Helper()
	assert.Equal(r.t, code, r.code, r.stderr)
	_, message, _ := strings.Cut(r.stderr, "error: ")
	assert.Equal(r.t, 1, strings.Count(message, "\n"), r.stderr)
	for _, words := range says {
		assert.Contains(r.t, message, words)
		assert.Equal(r.t, 1, strings.Count(r.stderr, "error: "), r.stderr)
	}
}
