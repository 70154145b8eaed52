//go:build lab

package lab_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/link"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// These need root, or addresses that are not loopback ones.

func TestTheAccountLearnsTheAPIServersThatKubernetesLists(t *testing.T) {
	var private struct {
		Data struct{ Intent intent.Intent }
	}
	stored, err := os.ReadFile(filepath.Join(armedLab(t).Nodes[0].Member.StateDir, "membership", "copy.json"))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(stored, &private))
	credential := *private.Data.Intent.Credential
	listed := credential.Server
	assert.Equal(t, []string{listed}, credential.OtherServers, "connect reads the list")

	// Under another spelling, the one server is news to the link.
	credential.Server, credential.OtherServers = listed+"/", nil
	file := filepath.Join(t.TempDir(), "api-servers.json")
	l, err := link.New(credential, file, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	var running sync.WaitGroup
	running.Go(func() { l.Run(t.Context()) })
	t.Cleanup(running.Wait)
	harness.Eventually(t, func(context.Context) error {
		remembered, err := os.ReadFile(file)
		if err == nil && !strings.Contains(string(remembered), `["`+listed+`"]`) {
			return fmt.Errorf("the link remembers %s", remembered)
		}
		return err
	})
}

// onAMachine runs a script beside a daemon, with a network of its own and a disk of 96 MiB, and returns all output.
// The script may start more daemons under $OTHERS, and run commands on them.
func onAMachine(t *testing.T, script string) string {
	t.Helper()
	machine := exec.CommandContext(t.Context(), "sh", "-ec", `
		mount -t tmpfs -o size=96m,mode=700 state "$DNSFLOOR_STATE_DIR"
		ip link set lo up
		dnsfloor() { "$DNSFLOOR_BINARY" "$@"; }
		on() { dir=$OTHERS/$1; shift; dnsfloor --state-dir "$dir" "$@"; }
		start() { "$DNSFLOOR_BINARY" --state-dir "$1" daemon & daemons="$daemons $!"; dnsfloor --state-dir "$1" waitready; }
		trap 'kill $daemons; wait' EXIT
		start "$DNSFLOOR_STATE_DIR"`+script)
	machine.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	machine.Env = append(os.Environ(), "DNSFLOOR_STATE_DIR="+t.TempDir(), "OTHERS="+t.TempDir())
	output, err := machine.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func TestTheDefaultAddressFollowsTheDefaultRoute(t *testing.T) {
	output := onAMachine(t, `
		dnsfloor cluster bootstrap --name a || true

		ip link add near up type veth peer name far
		ip link set far up
		ip address add fd00::2/64 dev near nodad
		ip -6 route add default via fd00::1
		dnsfloor cluster bootstrap --name a

		ip address add 10.9.0.2/24 dev near
		ip route add default via 10.9.0.1
		ip address delete fd00::2/64 dev near
		dnsfloor status
		dnsfloor cluster recover
		dnsfloor cluster list`)
	assert.Regexp(t, `(?s)no default route.*at \[fd00::2\]:7453.*no longer has the address fd00::2.*a +10\.9\.0\.2:7453 +online +leader`, output)
}

func TestAFullDiskIsNamedAndSpoilsNothing(t *testing.T) {
	output := onAMachine(t, `
		fill() { cat /dev/zero >"$DNSFLOOR_STATE_DIR/filler" || true; }
		fill
		dnsfloor cluster bootstrap --name a --address 127.0.0.1 || true
		rm "$DNSFLOOR_STATE_DIR/filler"
		dnsfloor cluster bootstrap --name a --address 127.0.0.1
		fill
		dnsfloor status`)
	assert.Regexp(t, `(?s)cannot start a database: the disk .* has only 0 MiB free.*Started a cluster.*has only \d+ MiB free`, output)
}

func TestAMachineWithAFullDiskCannotJoinButCanBeRemoved(t *testing.T) {
	output := onAMachine(t, `
		start "$OTHERS/b"
		start "$OTHERS/c"
		on b cluster bootstrap --name b --address 127.0.0.2
		on b cluster add c --format value | on c cluster join - --address 127.0.0.3
		head -c 95M /dev/zero >"$DNSFLOOR_STATE_DIR/filler"
		token=$(on b cluster add a --format value)
		echo "$token" | dnsfloor cluster join - --address 127.0.0.1 || true
		rm "$DNSFLOOR_STATE_DIR/filler"
		echo "$token" | dnsfloor cluster join - --address 127.0.0.1
		cat /dev/zero >"$DNSFLOOR_STATE_DIR/filler" || true
		on b cluster remove a`)
	assert.Regexp(t, `(?s)cannot start a database: the disk .* has only \d+ MiB free.*Joined the cluster as a.*Removed a`, output)
}
