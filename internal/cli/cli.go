// Package cli is dnsfloor's command line. Data goes to stdout and progress to
// stderr, and a command that fails returns an error, which Run prints once.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/miekg/dns"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/server"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
	exitAtRisk  = 3
)

// errAtRisk is the verdict of "check", "drill" and "status --check", whose output has already said why.
var errAtRisk = errors.New("DNS is at risk")

// Env is what a command may use of its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
	// Daemon runs the service. It comes from outside, so that the commands build without dqlite.
	Daemon func(context.Context, server.Config) error
}

// app is one run of one command.
type app struct {
	env         Env
	out, status *console.Console
	stateDir    string
	// readLimit and writeLimit bound a call that asks, and one that changes something.
	readLimit, writeLimit time.Duration
	resolvConf            func(path string) (*dns.ClientConfig, error)
	// began is set once the command line has been accepted. Earlier errors are wrong usage.
	began bool
}

// Run runs the command that args name until it ends or ctx does, and returns the exit code.
func Run(ctx context.Context, args []string, env Env) int {
	a := newApp(env)
	return a.execute(ctx, a.rootCommand(), args)
}

func newApp(env Env) *app {
	return &app{
		env:        env,
		out:        console.New(env.Stdout, env.Getenv),
		status:     console.New(env.Stderr, env.Getenv),
		readLimit:  20 * time.Second,
		writeLimit: 2 * time.Minute,
		resolvConf: dns.ClientConfigFromFile,
	}
}

func (a *app) execute(ctx context.Context, root *cobra.Command, args []string) int {
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && a.out.Err() != nil {
		err = fmt.Errorf("cannot write the output: %w", a.out.Err())
	}

	code := exitFailure
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errAtRisk):
		return exitAtRisk
	case !a.began:
		code, err = exitUsage, fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	case ctx.Err() != nil:
		err = fmt.Errorf("interrupted; what was done stays done, and %q is safe to run again", cmd.CommandPath())
	}
	a.status.Line(console.Red.Text("error: "), console.Plain.Text(err.Error()))
	return code
}

// run adapts the body of a command to cobra.
func (a *app) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.began = true
		return body(cmd.Context(), args)
	}
}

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
func ask[T any](ctx context.Context, a *app, route api.Route[api.Nothing, T]) (T, error) {
	return within(ctx, a, a.readLimit, route, api.Nothing{})
}

// tell makes a call that changes something.
func tell[Request, T any](ctx context.Context, a *app, route api.Route[Request, T], request Request) (result T, err error) {
	// A frozen daemon is noticed sooner this way, and finds no change to make when it thaws.
	if _, err := ask(ctx, a, api.GetServer); err != nil {
		return result, err
	}
	return within(ctx, a, a.writeLimit, route, request)
}

// within bounds a call, since a frozen daemon still accepts connections.
func within[Request, T any](ctx context.Context, a *app, limit time.Duration, route api.Route[Request, T], request Request) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer in %s; look at its log, or restart it", limit))
	defer cancel()
	return route.Call(ctx, a.resolvedStateDir(), request)
}

// member describes the daemon, which must belong to a cluster.
func (a *app) member(ctx context.Context, doing string) (api.Server, error) {
	server, err := ask(ctx, a, api.GetServer)
	if err == nil && server.Member == "" {
		err = fmt.Errorf("cannot %s: %w", doing, api.ErrNotMember)
	}
	return server, err
}

// tellWithSpinner is tell for a call that takes a while.
func tellWithSpinner[Request, T any](ctx context.Context, a *app, doing string, route api.Route[Request, T], request Request) (T, error) {
	defer a.status.Start(doing).Stop()
	return tell(ctx, a, route, request)
}

// Process returns the context and the environment of a command that has the process to itself.
// The first signal ends the context, and the second kills the process.
func Process() (context.Context, Env) {
	// client-go logs the errors that it also returns, and those are printed once.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}
}
