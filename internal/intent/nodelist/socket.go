package nodelist

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"syscall"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

// Where each system listens, and the route of its list.
const (
	SunbeamSocket    = "/var/snap/openstack/common/state/control.socket"
	SunbeamRoute     = "/1.0/nodes"
	KubernetesSocket = "/var/snap/k8s/common/var/lib/k8sd/state/control.socket"
	KubernetesRoute  = "/1.0/k8sd/cluster"
)

// fetchLimit is how long a socket has for its whole answer.
const fetchLimit = 10 * time.Second

// Fetch asks the socket of either system for its list, and returns the text for Parse.
func Fetch(ctx context.Context, socket string) ([]byte, error) {
	return fetch(ctx, fetchLimit, socket)
}

func fetch(ctx context.Context, limit time.Duration, socket string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no whole answer in %s; try again once the cluster is well", limit))
	defer cancel()
	for _, route := range []string{SunbeamRoute, KubernetesRoute} {
		text, status, err := Get(ctx, socket, route)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, syscall.ECONNREFUSED):
			return nil, errors.New(`nothing listens on it; "snap services" shows whether its daemon runs`)
		case err != nil:
			return nil, err
		case status == http.StatusOK:
			return text, nil
		case status != http.StatusNotFound:
			return nil, refusal(status, text)
		}
	}
	return nil, fmt.Errorf("it serves neither %s nor %s; give %s or %s", SunbeamRoute, KubernetesRoute, SunbeamSocket, KubernetesSocket)
}

// Get returns what a socket answers for a route. It follows no redirect.
func Get(ctx context.Context, socket, route string) (text []byte, status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+route, nil)
	if err != nil {
		return nil, 0, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	if text, err = manifest.ReadText(response.Body); err != nil {
		return nil, 0, fmt.Errorf("cannot read its answer: %w", err)
	}
	return text, response.StatusCode, nil
}

// refusal gives the cause from LXD's envelope, where there is one.
func refusal(status int, body []byte) error {
	var envelope struct {
		Error string `json:"error"`
	}
	_ = json.Unmarshal(body, &envelope) // Any other body leaves the status to speak.
	return fmt.Errorf("it answers %d: %.200q; try again once the cluster is well", status, cmp.Or(envelope.Error, http.StatusText(status)))
}
