package e2e

import (
	"net/netip"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestRecoverAfterLostQuorum(t *testing.T) {
	t.Parallel()
	members := harness.TestCluster(t, "a", "b", "c")
	a, b, c := members[0], members[1], members[2]
	a.OK(t, "node", "set", "x", "--role", "storage")
	nodes := recordedNames(t, c)
	history := harness.Get[[]api.HistoryEntry](t, c, "history")
	a.Kill()
	b.Kill()

	said := c.OK(t, "cluster", "recover").String()
	backups, _ := filepath.Glob(filepath.Join(c.StateDir, "backups", "*", "database"))
	require.Len(t, backups, 1)
	assert.Contains(t, said, filepath.Dir(backups[0]))
	assertPrivate(t, c)
	assert.Equal(t, nodes, recordedNames(t, c))
	assert.Equal(t, history, harness.Get[[]api.HistoryEntry](t, c, "history")[:len(history)])

	require.NoError(t, a.Start(t.Context()))
	c.OK(t, "node", "remove", "b")
	awaitMembers(t, c)
	require.NoError(t, a.Join(t.Context(), c))
	awaitMembers(t, a, c)
	assert.Equal(t, []string{"a", "c", "x"}, recordedNames(t, a))
}

func TestRecoverAfterEveryAddressHasChanged(t *testing.T) {
	t.Parallel()
	members := harness.TestCluster(t, "a", "b", "c")
	members[0].OK(t, "node", "set", "x", "--role", "storage")
	for _, d := range members {
		d.Kill()
	}
	// Loopback addresses cannot be taken away, so other clusters take them over.
	for _, d := range members {
		newMachine(t, d, "at-old-"+d.Name).OK(t, "cluster", "bootstrap", "--name", "other", "--address", d.Address)
		d.Address = netip.AddrPortFrom(d.Sandbox.NewAddress(), netip.MustParseAddrPort(d.Address).Port()).String()
		require.NoError(t, d.Start(t.Context()))
	}

	members[1].OK(t, "cluster", "recover", "--address", members[1].Address)
	require.NoError(t, members[0].Join(t.Context(), members[1]))
	require.NoError(t, members[2].Join(t.Context(), members[0]))
	awaitMembers(t, members...)
	assert.Equal(t, []string{"a", "b", "c", "x"}, recordedNames(t, members[2]))
	assert.Equal(t, 3, harness.Get[api.Status](t, members[2], "status").ControlNodes)
}

func TestTheFloorIsHeldWhenTheVoterOfTwoDies(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	voter, others := databaseLeader(t, harness.TestCluster(t, "a", "b"))
	spare := others[0]
	deploy(t, spare, site, "policy: {shrink-delay: 0s}")

	voter.Kill()
	requireRepair(t, site)
	restartAll(t, spare)
	requireRepair(t, site)
	status := harness.Get[api.Status](t, spare, "status")
	assert.False(t, status.Quorum)
	assert.Equal(t, 2, status.ControlNodes)
	assert.Equal(t, 3, status.Floor)

	// The spare never held the database.
	spare.OK(t, "cluster", "recover")
	requireRepair(t, site)
	spare.OK(t, "node", "remove", voter.Name)
	spare.OK(t, "resize")
	assert.Equal(t, harness.Settled(1), readDNS(t, site).Size())
}
