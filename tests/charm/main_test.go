// Package charm tests the packed charm under a simulated Juju, with real
// daemons and a real Kubernetes control plane behind it.
// DNSFLOOR_CHARM names a packed charm to test in place of the checkout's.
package charm

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/dnsfloor/dnsfloor/tests/charm/jujusim"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

var (
	seeds = flag.Uint64("seeds", 3, "how many orders of hooks to try")

	shared harness.Shared
	packed *jujusim.Charm
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "charm-")
	if err == nil {
		packed, err = pack(os.Getenv("DNSFLOOR_CHARM"), "../..", dir)
	}
	code := 1
	if err == nil {
		code = m.Run()
	}
	if err := errors.Join(err, shared.Close(), os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// pack readies a charm's file to run in dir. With no file, it packs a checkout.
func pack(file, checkout, dir string) (*jujusim.Charm, error) {
	relay := filepath.Join(dir, "relay")
	steps := [][]string{{"../../scripts/run.sh", "env", "CGO_ENABLED=0", "go", "build", "-o", relay, "./jujusim/relay"}}
	if file == "" {
		file = filepath.Join(dir, "dnsfloor.charm")
		steps = append(steps, []string{filepath.Join(checkout, "scripts/pack-charm.sh"), file, "test"})
	}
	for _, step := range steps {
		if output, err := exec.Command(step[0], step[1:]...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("cannot run %q: %w: %s", step, err, output)
		}
	}
	return jujusim.Unpack(file, dir, relay, "snap", "hostname")
}
