package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// newMachine starts a daemon beside another, that belongs to no cluster yet.
func newMachine(t *testing.T, beside *harness.Daemon, name string) *harness.Daemon {
	t.Helper()
	d, err := beside.Sandbox.StartDaemon(t.Context(), name)
	require.NoError(t, err)
	return d
}

func tokenFor(t *testing.T, member *harness.Daemon, name string) string {
	t.Helper()
	token, err := member.Token(t.Context(), name)
	require.NoError(t, err)
	return token
}

func joinCommand(d *harness.Daemon, token string) harness.Command {
	return harness.Command{Args: []string{"cluster", "join", "-", "--address", d.Address}, Stdin: token}
}

func recordedNames(t *testing.T, d *harness.Daemon) []string {
	t.Helper()
	var names []string
	for _, node := range harness.Get[[]api.Node](t, d, "node", "list") {
		names = append(names, node.Name)
	}
	return names
}

// awaitMembers waits until each of the daemons lists them all as online with a role in dqlite, and no other member.
func awaitMembers(t *testing.T, members ...*harness.Daemon) {
	t.Helper()
	var want []string
	for _, d := range members {
		want = append(want, d.Name+" "+d.Address+" online")
	}
	slices.Sort(want)
	harness.Eventually(t, func(ctx context.Context) error {
		for _, d := range members {
			var listed []api.Member
			if err := d.JSON(ctx, &listed, "cluster", "list"); err != nil {
				return err
			}
			var got []string
			for _, m := range listed {
				got = append(got, m.Name+" "+m.Address+" "+m.Status)
			}
			if !slices.Equal(want, got) || slices.ContainsFunc(listed, func(m api.Member) bool { return m.Role == "unknown" }) {
				return fmt.Errorf("%s lists %v, not %q", d.Name, listed, want)
			}
		}
		return nil
	})
}

// databaseLeader returns the member that leads dqlite, and the others.
func databaseLeader(t *testing.T, members []*harness.Daemon) (leader *harness.Daemon, others []*harness.Daemon) {
	t.Helper()
	leader, err := harness.AwaitLeader(t.Context(), members)
	require.NoError(t, err)
	return leader, without(members, leader)
}

// actingAmong waits until the members agree that one of them acts.
func actingAmong(t *testing.T, members []*harness.Daemon) *harness.Daemon {
	t.Helper()
	acting, err := harness.AwaitActing(t.Context(), members)
	require.NoError(t, err)
	return acting
}

func without(members []*harness.Daemon, gone *harness.Daemon) []*harness.Daemon {
	return slices.DeleteFunc(slices.Clone(members), func(d *harness.Daemon) bool { return d == gone })
}

func startAll(t *testing.T, members ...*harness.Daemon) {
	t.Helper()
	for _, d := range members {
		require.NoError(t, d.Start(t.Context()))
	}
}

func restartAll(t *testing.T, members ...*harness.Daemon) {
	t.Helper()
	for _, d := range members {
		d.Kill()
	}
	startAll(t, members...)
}
