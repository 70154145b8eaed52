// Package daemon is the service: it gives the controller its store and its peers, and serves the REST API on the control socket.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/failover"
)

// Version is set by the linker.
var Version = "unreleased"

const (
	// stopTimeout bounds each stage of a clean stop.
	stopTimeout   = 5 * time.Second
	headerTimeout = 10 * time.Second
)

// Config is how the daemon is started.
type Config struct {
	StateDir string
	// MetricsAddress is where metrics and health checks are served, if anywhere.
	MetricsAddress string
	Log            *slog.Logger
}

type daemon struct {
	Config
	cluster    *cluster.Cluster
	controller *controller.Controller
}

// Run serves until ctx ends, and then hands its duties to the other members.
func Run(ctx context.Context, config Config) (err error) {
	socket, err := api.SocketPath(config.StateDir)
	if err != nil {
		return err
	}
	d, peerRoutes := &daemon{Config: config}, http.NewServeMux()
	d.cluster, err = cluster.Open(ctx, cluster.Config{Dir: config.StateDir, Log: config.Log, Routes: peerRoutes})
	if err != nil {
		return err
	}
	defer func() {
		closing, cancel := afterStop(ctx)
		defer cancel()
		err = errors.Join(err, d.cluster.Close(closing))
	}()
	d.controller = controller.New(controller.Config{
		Store: d.cluster, Peers: peers{d.cluster}, History: d.cluster, Clock: clock.RealClock{}, Log: config.Log,
		ServersFile: filepath.Join(config.StateDir, "api-servers.json"),
	})
	peerRoutes.Handle("/", d.controller)

	var metrics net.Listener
	if config.MetricsAddress != "" {
		if metrics, err = new(net.ListenConfig).Listen(ctx, "tcp", config.MetricsAddress); err != nil {
			return fmt.Errorf("cannot serve metrics: %w; choose another --metrics-address", err)
		}
		defer metrics.Close()
	}
	control, err := listenPrivately(ctx, socket)
	if err != nil {
		return err
	}

	d.Log.Info("started", "version", Version, "state", config.StateDir)
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return d.serve(running, control, d.routes()) })
	if metrics != nil {
		group.Go(func() error { return d.serve(running, metrics, d.monitoring()) })
	}
	group.Go(func() error {
		d.controller.Run(running)
		return nil
	})
	return group.Wait()
}

// listenPrivately opens the control socket for its owner alone. The state
// directory is locked and private by now, so a socket that is there is a dead daemon's.
func listenPrivately(ctx context.Context, socket string) (net.Listener, error) {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		_ = os.Remove(socket) // If it stays, listening says so.
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, fmt.Errorf("cannot open the control socket: %w", err)
	}
	if err := os.Chmod(socket, 0o600); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot protect the control socket: %w", err), listener.Close())
	}
	return listener, nil
}

func (d *daemon) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(d.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("cannot serve on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
		stopping, cancel := afterStop(ctx)
		defer cancel()
		if server.Shutdown(stopping) != nil {
			return server.Close()
		}
		return nil
	}
}

// afterStop gives work that follows the end of ctx a short time of its own.
func afterStop(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
}

// peers are the cluster's members, as the controller knows them.
type peers struct{ *cluster.Cluster }

func (p peers) Name() string {
	self, _ := p.Self()
	return self.Name
}

func (p peers) Members() (members []failover.Member) {
	for _, member := range p.Peers() {
		members = append(members, failover.Member{Name: member.Name, Address: member.Address})
	}
	return members
}
