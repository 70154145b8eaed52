// Command bench measures dnsfloor beside cluster-proportional-autoscaler, on one
// real API server, and fails if a target is missed. Run it with "make bench".
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func main() {
	parts := flag.String("parts", "peer,pod,health,deploy,soak", "the parts to run")
	sizes := flag.String("sizes", "5,500,5000", "the rising counts of Nodes for the comparison with the peer")
	events := flag.Int("events", 100_000, "the length of the soak")
	flag.Parse()

	// The peer listens on every interface.
	harness.MainOffline(func(ctx context.Context) error {
		return run(ctx, strings.Split(*parts, ","), strings.Split(*sizes, ","), *events)
	})
}

func run(ctx context.Context, parts, sizeTexts []string, events int) error {
	sizes := make([]int, len(sizeTexts))
	for i, text := range sizeTexts {
		var err error
		if sizes[i], err = strconv.Atoi(text); err != nil {
			return fmt.Errorf("cannot read -sizes: %w", err)
		}
	}
	if err := uncachePrograms(ctx); err != nil {
		return err
	}

	var verdict targets
	known := map[string]func(*harness.Sandbox) error{
		"peer":   func(s *harness.Sandbox) error { return compareWithPeer(ctx, s, sizes, &verdict) },
		"pod":    func(s *harness.Sandbox) error { return comparePod(ctx, s, sizes, &verdict) },
		"health": func(s *harness.Sandbox) error { return measureHealth(ctx, s, sizes[len(sizes)-1], &verdict) },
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

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "==> "+format+"\n", args...) }
