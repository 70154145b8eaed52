// Command dnsfloor keeps a Kubernetes cluster's DNS alive as the cluster grows,
// shrinks and loses machines. It is both the daemon and its command line.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"k8s.io/klog/v2"

	"github.com/dnsfloor/dnsfloor/internal/cli"
	"github.com/dnsfloor/dnsfloor/internal/daemon"
)

func main() {
	// client-go logs the errors that it also returns, and those are printed once.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))

	// The first signal asks the command to stop, and the second kills it.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)

	os.Exit(cli.Run(ctx, os.Args[1:], cli.Env{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv, Daemon: daemon.Run}))
}
