// Command bench measures dnsfloor beside cluster-proportional-autoscaler, on one
// real API server, and fails if a target is missed. Run it with "make bench".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func main() {
	parts := flag.String("parts", "peer,deploy,soak", "the parts to run")
	sizes := flag.String("sizes", "5,500,5000", "the rising counts of Nodes for the comparison with the peer")
	events := flag.Int("events", 100_000, "the length of the soak")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, strings.Split(*parts, ","), strings.Split(*sizes, ","), *events)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, parts, sizeTexts []string, events int) error {
	if interfaces, err := net.Interfaces(); err != nil || slices.ContainsFunc(interfaces, reachesOut) {
		return errors.New(`the peer listens on every interface, so this needs a network namespace of its own; run "make bench"`)
	}
	sizes := make([]int, len(sizeTexts))
	for i, text := range sizeTexts {
		var err error
		if sizes[i], err = strconv.Atoi(text); err != nil {
			return fmt.Errorf("cannot read -sizes: %w", err)
		}
	}

	var verdict targets
	known := map[string]func(*harness.Sandbox) error{
		"peer":   func(s *harness.Sandbox) error { return compareWithPeer(ctx, s, sizes, &verdict) },
		"deploy": func(s *harness.Sandbox) error { return deployLargeManifests(ctx, s, &verdict) },
		"soak":   func(s *harness.Sandbox) error { return soak(ctx, s, events, &verdict) },
	}
	for _, name := range parts {
		part, found := known[name]
		if !found {
			return fmt.Errorf("there is no part called %q", name)
		}
		sandbox, err := harness.NewSandbox()
		if err != nil {
			return err
		}
		if err = part(sandbox); err != nil && ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, sandbox.Logs(10))
		}
		if err = errors.Join(err, sandbox.Close()); err != nil {
			return err
		}
	}
	return verdict.print()
}

func reachesOut(i net.Interface) bool {
	return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "==> "+format+"\n", args...) }
