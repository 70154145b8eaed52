package harness

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// SlowProxy stands before the first API server, and holds each request back.
type SlowProxy struct{ delay atomic.Int64 }

// Delay sets how long each request is held back from now on.
func (p *SlowProxy) Delay(d time.Duration) { p.delay.Store(int64(d)) }

// Slowed returns the same site with a kubeconfig that leads through a proxy, as will any account made with it.
// The operator's own requests through it are not audited.
func (s *Site) Slowed(t testing.TB) (*Site, *SlowProxy) {
	t.Helper()
	server := s.APIServers[0]
	admin, err := rest.TransportFor(s.Config)
	require.NoError(t, err)
	anonymous, err := rest.TransportFor(rest.AnonymousClientConfig(s.Config))
	require.NoError(t, err)
	pair, err := tls.LoadX509KeyPair(filepath.Join(s.Sandbox.Dir, "apiserver.crt"), filepath.Join(s.Sandbox.Dir, "apiserver.key"))
	require.NoError(t, err)
	// The API server's certificate is good for any port at its address.
	listener, err := net.Listen("tcp", netip.AddrPortFrom(server.Address.Addr(), 0).String())
	require.NoError(t, err)

	proxy, quiet := &SlowProxy{}, log.New(io.Discard, "", 0)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: server.Address.String()})
		forward.Transport, forward.FlushInterval, forward.ErrorLog = anonymous, -1, quiet
		if r.Header.Get("Authorization") == "" { // A client's certificate cannot be passed on, as a token can.
			forward.Transport = admin
		}
		select {
		case <-time.After(time.Duration(proxy.delay.Load())):
			forward.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	front := &httptest.Server{
		Listener: listener, EnableHTTP2: true, TLS: &tls.Config{Certificates: []tls.Certificate{pair}},
		Config: &http.Server{Handler: handler, ErrorLog: quiet, ReadHeaderTimeout: Patience},
	}
	front.StartTLS()
	t.Cleanup(func() { require.NoError(t, front.Config.Close()) })

	slowed := *s
	slowed.Kubeconfig, err = s.authority.Kubeconfig(front.URL, "slowed-"+s.Operator, Admins)
	require.NoError(t, err)
	return &slowed, proxy
}
