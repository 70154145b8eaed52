package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestMembersJoinAtOnceAndRecordsOutliveThemAll(t *testing.T) {
	t.Parallel()
	members := harness.TestCluster(t, "a")
	var joins sync.WaitGroup
	for _, name := range []string{"b", "c", "d"} {
		first, d := members[0], newMachine(t, members[0], name)
		members = append(members, d)
		joins.Go(func() { assert.NoError(t, d.Join(t.Context(), first)) })
	}
	joins.Wait()
	awaitMembers(t, members...)

	want := []string{"a", "b", "c", "d"}
	for i, d := range members {
		d.OK(t, "node", "set", "set-on-"+d.Name, "--role", "compute")
		want = append(want, "set-on-"+d.Name)
		assert.Equal(t, want, recordedNames(t, members[(i+1)%len(members)]))
	}
	history := harness.Get[[]api.HistoryEntry](t, members[0], "history")

	restartAll(t, members...)
	awaitMembers(t, members...)
	for _, d := range members {
		assert.Equal(t, want, recordedNames(t, d))
		assert.Equal(t, history, harness.Get[[]api.HistoryEntry](t, d, "history"))
	}
}

func TestMembersAreReplacedDeadOrAlive(t *testing.T) {
	t.Parallel()
	leader, others := databaseLeader(t, harness.TestCluster(t, "a", "b", "c"))
	dead, survivor := others[0], others[1]
	newcomer, token := newMachine(t, leader, "d"), tokenFor(t, dead, "d")
	dead.Kill()
	newcomer.Exits(t, 0, joinCommand(newcomer, token))

	assert.Contains(t, newcomer.Fails(t, "cluster", "remove", dead.Name).Stderr, "--force")
	newcomer.OK(t, "cluster", "remove", dead.Name, "--force")
	leader.OK(t, "cluster", "remove", leader.Name)
	awaitMembers(t, survivor, newcomer)
	assert.Equal(t, []string{survivor.Name, "d"}, recordedNames(t, survivor))
	assert.Contains(t, leader.Fails(t, "node", "list").Stderr, "not a member")

	require.NoError(t, dead.Start(t.Context()))
	for _, d := range []*harness.Daemon{dead, leader} {
		harness.Eventually(t, func(context.Context) error {
			if left, _ := filepath.Glob(filepath.Join(d.StateDir, "membership*")); len(left) > 0 {
				return fmt.Errorf("%s still has %v", d.Name, left)
			}
			return nil
		})
		require.NoError(t, d.Join(t.Context(), survivor))
	}
	awaitMembers(t, leader, dead, survivor, newcomer)
}

func TestAJoinerKilledAtAnyPointCanTryAgain(t *testing.T) {
	t.Parallel()
	first := harness.TestCluster(t, "a")[0]
	joiner := newMachine(t, first, "b")
	membership := filepath.Join(joiner.StateDir, "membership")
	// Each of these files marks a later point of the join.
	for _, mark := range []string{joiner.StateDir, membership + ".new", membership, filepath.Join(membership, "database", "metadata1"), filepath.Join(membership, "database", "open-1")} {
		join := joinCommand(joiner, tokenFor(t, first, "b"))
		ended, end := context.WithCancel(t.Context())
		go func() {
			defer end()
			_, _ = joiner.Exec(t.Context(), join) // It may fail or not, by when the kill lands.
		}()
		// The steps of a join are closer together than the pauses of harness.Until.
		poll := time.Tick(100 * time.Microsecond)
		for _, err := os.Stat(mark); err != nil && ended.Err() == nil; _, err = os.Stat(mark) {
			<-poll
		}
		joiner.Kill()
		<-ended.Done()

		require.NoError(t, joiner.Start(t.Context()))
		if slices.Contains(recordedNames(t, first), "b") {
			awaitMembers(t, first, joiner) // It was admitted, so it must be a real member with no more ado.
		}
		joiner.Exits(t, 0, join)
		awaitMembers(t, first, joiner)
		assert.Equal(t, []string{"a", "b"}, recordedNames(t, joiner))
		joiner.OK(t, "cluster", "remove", "b")
	}
	awaitMembers(t, first)
}

func TestBadMembershipInputGetsOneLineAndChangesNothing(t *testing.T) {
	t.Parallel()
	a := harness.TestCluster(t, "a")[0]
	b, c := newMachine(t, a, "b"), newMachine(t, a, "c")
	used, token := tokenFor(t, a, "b"), tokenFor(t, a, "c")
	b.Exits(t, 0, joinCommand(b, used))
	history := harness.Get[[]api.HistoryEntry](t, a, "history")

	for want, try := range map[string]struct {
		on      *harness.Daemon
		command harness.Command
	}{
		"malformed":              {c, joinCommand(c, token[:len(token)-20])},
		"already been used":      {c, joinCommand(c, used)},
		"in use by the member b": {c, joinCommand(b, token)},
		"already a member of":    {b, joinCommand(b, token)},
		"address already in use": {c, harness.Command{Args: []string{"cluster", "bootstrap", "--name", "c", "--address", a.Address}}},
		"b is already a member":  {a, harness.Command{Args: []string{"cluster", "add", "B"}}},
		"cluster list":           {a, harness.Command{Args: []string{"cluster", "remove", "nobody"}}},
		"still has quorum":       {b, harness.Command{Args: []string{"cluster", "recover"}}},
		"another daemon":         {a, harness.Command{Args: []string{"daemon"}}},
	} {
		stderr := try.on.Exits(t, 1, try.command).Stderr
		assert.Contains(t, stderr, want)
		assert.Equal(t, 1, strings.Count(stderr, "\n"), stderr)
		assert.NotContains(t, stderr, token[:40])
	}
	assert.Equal(t, history, harness.Get[[]api.HistoryEntry](t, a, "history"))
	c.Exits(t, 0, joinCommand(c, "\ufeff"+token+"\r\n"))
	awaitMembers(t, a, b, c)

	require.NoError(t, c.Stop(t.Context()))
	require.NoError(t, os.WriteFile(filepath.Join(c.StateDir, "membership", "copy.json"), []byte(`{"format": 2}`), 0o600))
	assert.Contains(t, c.Fails(t, "daemon").Stderr, "upgrade dnsfloor")
}

func TestFrozenMembersDelayNobody(t *testing.T) {
	t.Parallel()
	leader, others := databaseLeader(t, harness.TestCluster(t, "a", "b", "c"))
	awake := others[0]
	leader.Freeze()
	awake.OK(t, "node", "set", "x", "--role", "compute")

	others[1].Freeze()
	for _, m := range harness.Get[[]api.Member](t, awake, "cluster", "list") {
		assert.Equal(t, m.Name == awake.Name, m.Status == "online", m)
	}
	status := harness.Get[api.Status](t, awake, "status")
	assert.False(t, status.Quorum)
	assert.Equal(t, 3, status.ControlNodes)

	others[1].Thaw()
	leader.Thaw()
	assert.Contains(t, recordedNames(t, leader), "x", "a leader that has just thawed must not answer from memory")
	awaitMembers(t, leader, others[0], others[1])
}
