package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"syscall"

	lxd "github.com/canonical/lxd/shared/api"
)

// ErrNoDaemon means that nothing listens on the control socket.
var ErrNoDaemon = errors.New("no daemon is running")

// maxSocketPath is the size of sockaddr_un's path on Linux, less its terminator.
const maxSocketPath = 107

// SocketPath returns where the control socket of a state directory is.
func SocketPath(stateDir string) (string, error) {
	socket := filepath.Join(stateDir, SocketName)
	if len(socket) > maxSocketPath {
		return "", fmt.Errorf("cannot use state directory %q: its socket's path would be %d bytes, and Linux allows %d; choose a shorter --state-dir",
			stateDir, len(socket), maxSocketPath)
	}
	return socket, nil
}

// Client talks to the daemon of one state directory. The daemon's refusals are lxd.StatusErrors.
type Client struct {
	socket string
	http   *http.Client
}

// NewClient returns a client, without contacting the daemon.
func NewClient(stateDir string) (*Client, error) {
	socket, err := SocketPath(stateDir)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}
	return &Client{socket: socket, http: &http.Client{Transport: transport}}, nil
}

// nothing is the body of a request or of a response that has none.
type nothing struct{}

func call[Result, Body any](ctx context.Context, c *Client, method, path string, body Body) (Result, error) {
	var result Result
	encoded, err := json.Marshal(body)
	if err != nil {
		return result, fmt.Errorf("cannot encode the request: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://dnsfloor/1.0"+path, bytes.NewReader(encoded))
	if err != nil {
		return result, fmt.Errorf("cannot make the request: %w", err)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, c.unreachable(err)
	}
	defer response.Body.Close()

	var envelope lxd.Response
	if err := json.NewDecoder(response.Body).Decode(&envelope); err != nil {
		return result, fmt.Errorf("cannot read the daemon's answer: %w", err)
	}
	if envelope.Type == lxd.ErrorResponse {
		return result, lxd.NewStatusError(envelope.Code, envelope.Error)
	}
	if err := envelope.MetadataAsStruct(&result); err != nil {
		return result, fmt.Errorf("cannot read the daemon's answer: %w", err)
	}
	return result, nil
}

func (c *Client) unreachable(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("cannot reach %s: %w; start one with \"dnsfloor daemon\", or check --state-dir", c.socket, ErrNoDaemon)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot reach %s: %w; run as the daemon's user, usually with sudo", c.socket, fs.ErrPermission)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("cannot reach the daemon: %w", err)
}
