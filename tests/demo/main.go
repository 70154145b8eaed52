// Command demo shows three real daemons sizing CoreDNS on a local Kubernetes,
// and checks each result that it shows. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func main() {
	keep := flag.Bool("keep", false, "leave everything running until Ctrl-C")
	flag.Parse()

	switch err := run(*keep); {
	case errors.Is(err, errInterrupted):
		os.Exit(128 + int(syscall.SIGINT))
	case err != nil:
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

var errInterrupted = errors.New("interrupted")

func run(keep bool) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	defer stop()

	sandbox, err := harness.NewSandbox()
	if err != nil {
		return err
	}
	d := &demo{screen: newScreen(), sandbox: sandbox}
	defer func() {
		if closeErr := sandbox.Close(); closeErr != nil {
			err = errors.Join(err, closeErr)
			return
		}
		d.note("Everything that the demo started has been stopped and removed.")
	}()

	if err := d.play(ctx); ctx.Err() != nil {
		return errInterrupted
	} else if err != nil {
		return fmt.Errorf("%w\n%s", err, sandbox.Logs(10))
	}
	if keep {
		return d.handOver(ctx)
	}
	d.note("To play with this cluster yourself, run: make demo KEEP=1")
	return nil
}
