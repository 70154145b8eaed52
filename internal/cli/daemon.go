package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/server"
)

func (a *app) daemonCommand() *cobra.Command {
	var config server.Config
	levelName := "info"
	cmd := &cobra.Command{
		Use:   "daemon",
		Short: "Run the service",
		Long: `Run the service in the foreground, logging to stderr. It changes nothing in
Kubernetes before the first deploy or resize.`,
		Example: `  dnsfloor daemon --metrics-address 127.0.0.1:9453`,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			var level slog.Level
			_ = level.UnmarshalText([]byte(levelName)) // The flag has checked it.
			klog.SetSlogLogger(slog.New(clientGoLog(a.env.Stderr, level)))
			config.StateDir, config.Log = a.resolvedStateDir(), slog.New(slog.NewTextHandler(a.env.Stderr, &slog.HandlerOptions{Level: level}))
			if os.Getenv("GOMAXPROCS") == "" {
				// The daemon's work is many tiny steps, and waking a second thread costs more than most of them.
				runtime.GOMAXPROCS(1)
			}
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(50) // The heap is small and slow to fill, so collecting it sooner costs next to nothing.
			}
			return a.env.Daemon(ctx, config)
		}),
	}
	cmd.Flags().StringVar(&config.MetricsAddress, "metrics-address", "", "serve Prometheus metrics and health checks at this `IP:PORT`")
	choiceFlag(cmd, &levelName, "log-level", "the least important messages to log", []string{"debug", "info", "warn", "error"})
	return cmd
}

// clientGoLog shows client-go's messages only at debug level, since the daemon reports what
// matters of them itself. The verbose ones, which can hold tokens, are always dropped.
func clientGoLog(w io.Writer, level slog.Level) slog.Handler {
	if level > slog.LevelDebug {
		return slog.DiscardHandler
	}
	return slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if attr.Key == slog.LevelKey {
			attr.Value = slog.StringValue(slog.LevelDebug.String())
		}
		return attr
	}})
}

func (a *app) waitreadyCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "waitready",
		Short: "Wait until the daemon answers",
		Long: `Wait until the daemon answers. As JSON or YAML it then prints its version, its
member's name and its connection.`,
		Example: "  dnsfloor waitready --timeout 30s && dnsfloor deploy",
	}
	timeoutFlag(cmd, &timeout, time.Minute, "how long to wait")
	format := formatFlag(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error { return a.waitready(ctx, timeout, *format) })
	return cmd
}

// retryPause is the time between attempts to reach a daemon that is not there to be watched.
const retryPause = 100 * time.Millisecond

func (a *app) waitready(ctx context.Context, timeout time.Duration, f format) error {
	if _, err := api.SocketPath(a.resolvedStateDir()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	last := errors.New("the daemon does not answer; look at its log, or restart it")
	for ctx.Err() == nil {
		server, err := api.GetServer.Call(ctx, a.resolvedStateDir(), api.Nothing{})
		if err == nil {
			return show(a, f, server, func(*console.Console, api.Server) {})
		}
		if errors.Is(err, fs.ErrPermission) {
			return err
		}
		if ctx.Err() == nil {
			last = err
		}
		notify.Sleep(ctx, retryPause)
	}
	return fmt.Errorf("gave up after %s: %w", timeout, last)
}
