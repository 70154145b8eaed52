// Command chaos runs real daemons through a seeded storm of faults, and checks what they did.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"

	"github.com/dnsfloor/dnsfloor/tests/chaos"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func main() {
	var options chaos.Options
	flag.Uint64Var(&options.Seed, "seed", rand.Uint64N(1e6), "what the schedule is made from")
	flag.IntVar(&options.Faults, "faults", 200, "how many faults to inflict")
	flag.IntVar(&options.Members, "members", 5, "how many daemons to run")
	options.Only = regexp.MustCompile("")
	flag.TextVar(options.Only, "only", regexp.MustCompile(""), "a regular expression for the kinds of fault to inflict")
	flag.Parse()
	options.Evidence = filepath.Join("dist", fmt.Sprint("chaos-", options.Seed))

	harness.MainOffline(func(ctx context.Context) error {
		if options.Faults < 1 || options.Members < 2 || options.Members > 9 {
			return errors.New("a storm takes at least 1 fault, and from 2 to 9 members")
		}
		return chaos.Storm(ctx, options, os.Stdout)
	})
}
