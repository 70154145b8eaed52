// Command bench-faults measures how soon dnsfloor works again after a member is lost.
package main

import (
	"context"
	"errors"
	"flag"
	"os"

	"github.com/dnsfloor/dnsfloor/tests/chaos"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func main() {
	runs := flag.Int("runs", 5, "how often to measure each case")
	flag.Parse()
	harness.MainOffline(func(ctx context.Context) error {
		if *runs < 1 {
			return errors.New("it takes at least 1 run")
		}
		return chaos.Bench(ctx, *runs, os.Stdout)
	})
}
