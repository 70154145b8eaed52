package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
)

const systemStateDir = "/var/lib/dnsfloor"

// confined reports whether this is the dnsfloor snap. A terminal inside another snap also sets $SNAP_COMMON.
func (a *app) confined() bool {
	return a.env.Getenv("SNAP_NAME") == "dnsfloor" && a.env.Getenv("SNAP_COMMON") != ""
}

func (a *app) resolvedStateDir() string {
	fallback := systemStateDir
	if a.confined() {
		fallback = filepath.Join(a.env.Getenv("SNAP_COMMON"), "state")
	}
	return cmp.Or(a.stateDir, a.env.Getenv("DNSFLOOR_STATE_DIR"), fallback)
}

// ask makes a call that changes nothing.
func ask[T any](ctx context.Context, a *app, call func(*api.Client, context.Context) (T, error)) (T, error) {
	return within(ctx, a, a.readLimit, call)
}

// tell makes a call that changes something.
func tell[Request, T any](ctx context.Context, a *app, call func(*api.Client, context.Context, Request) (T, error), request Request) (T, error) {
	// A frozen daemon is noticed sooner this way, and finds no change to make when it thaws.
	if _, err := ask(ctx, a, (*api.Client).Server); err != nil {
		var nothing T
		return nothing, err
	}
	return within(ctx, a, a.writeLimit, func(c *api.Client, ctx context.Context) (T, error) { return call(c, ctx, request) })
}

// within bounds a call, since a frozen daemon still accepts connections.
func within[T any](ctx context.Context, a *app, limit time.Duration, call func(*api.Client, context.Context) (T, error)) (T, error) {
	client, err := api.NewClient(a.resolvedStateDir())
	if err != nil {
		var nothing T
		return nothing, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s; look at its log, or restart it", limit))
	defer cancel()
	return call(client, ctx)
}

// member describes the daemon, which must belong to a cluster.
func (a *app) member(ctx context.Context, doing string) (api.Server, error) {
	server, err := ask(ctx, a, (*api.Client).Server)
	if err == nil && server.Member == "" {
		err = fmt.Errorf("cannot %s: %w", doing, cluster.ErrNotMember)
	}
	return server, err
}
