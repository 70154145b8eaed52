package nodelist

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fetchFrom(t *testing.T, limit time.Duration, handler http.HandlerFunc) ([]byte, error) {
	t.Helper()
	listener, err := net.Listen("unix", "@dnsfloor-test-"+rand.Text())
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	defer server.Close()
	return fetch(t.Context(), limit, listener.Addr().String())
}

func TestFetchFindsEitherRoute(t *testing.T) {
	for _, route := range []string{"/1.0/nodes", "/1.0/k8sd/cluster"} {
		text, err := fetchFrom(t, time.Minute, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != route {
				w.WriteHeader(http.StatusNotFound)
			}
			_, _ = io.WriteString(w, r.URL.Path)
		})
		require.NoError(t, err)
		assert.Equal(t, route, string(text))
	}
}

func TestFetchNamesWhatWentWrong(t *testing.T) {
	for cause, handler := range map[string]http.HandlerFunc{
		"serves neither": http.NotFound,
		`503: "no leader"`: func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"type": "error", "error": "no leader"}`, http.StatusServiceUnavailable)
		},
		`302: "Found"`: func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"8 MiB":        func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, strings.Repeat(" ", 9<<20)) },
		"unexpected EOF": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "{")
		},
	} {
		_, err := fetchFrom(t, time.Minute, handler)
		assert.ErrorContains(t, err, cause)
	}
}

func TestFetchGivesUpOnAnAnswerThatStalls(t *testing.T) {
	_, err := fetchFrom(t, 50*time.Millisecond, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	assert.ErrorContains(t, err, "no whole answer in 50ms")
}
