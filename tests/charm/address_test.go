package charm

import (
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/charm/jujusim"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// addCiliumUnit adds a unit whose machine has an address on the pod network that Juju lists first.
func (c *cloud) addCiliumUnit(host string) *jujusim.Unit {
	m := c.newMachine(host)
	m.addAddress("cilium_host", jujusim.DefaultSpace, 32)
	if own, pods := &m.addresses[0], &m.addresses[1]; own.IP < pods.IP {
		own.IP, pods.IP, pods.CIDR = pods.IP, own.IP, own.IP+"/32"
	}
	return c.AddUnit(m)
}

// addressOf returns the IP by which the members know a unit's machine.
func addressOf(t *testing.T, u *jujusim.Unit) string {
	t.Helper()
	for _, member := range harness.Get[[]api.Member](t, machineOf(u).Daemon, "cluster", "list") {
		if member.Name == machineOf(u).Name {
			ip, _, err := net.SplitHostPort(member.Address)
			require.NoError(t, err)
			return ip
		}
	}
	return ""
}

func TestMembersAvoidThePodNetworkAndShowAChangedBinding(t *testing.T) {
	t.Parallel()
	c := newCloud(t, 1)
	units := []*jujusim.Unit{c.addCiliumUnit("ctl1"), c.addCiliumUnit("ctl2")}
	c.settlesAt(3)
	for _, u := range units {
		assert.Equal(t, machineOf(u).addresses[0].IP, addressOf(t, u))
		assert.Contains(t, c.Run(u, "rebind", nil).Failure, "needs no other")
	}

	c.Bind("internal")
	c.Settle()
	for _, u := range units {
		assert.Regexp(t, "^blocked: cannot find an address for the members: .*juju bind", statusOf(u))
		machineOf(u).addAddress("eth1", "internal", 24)
	}
	c.UpdateStatus()
	for _, u := range units {
		internal := machineOf(u).addresses[2].IP
		assert.Regexp(t, "^blocked: run the rebind action to move this member to "+internal, statusOf(u))
		require.Empty(t, c.Run(u, "rebind", nil).Failure)
		c.settlesAt(3)
		assert.Equal(t, internal, addressOf(t, u))
	}
	c.healsAt(3)
	assert.Equal(t, 1, c.succeeded["cluster bootstrap"])
}

func TestALoneUnitWaitsForAnAddressAndCanMove(t *testing.T) {
	t.Parallel()
	c := newCloud(t, 1)
	u := c.addUnit("ctl1")
	machineOf(u).addresses[0].Interface = "cilium_host"
	c.Settle()
	assert.Regexp(t, "^blocked: cannot find an address for the members: .*pods", statusOf(u))
	assert.Zero(t, c.succeeded["cluster bootstrap"])

	machineOf(u).addAddress("eth0", jujusim.DefaultSpace, 24)
	c.healsAt(1)
	internal := machineOf(u).addAddress("eth1", "internal", 24)
	c.Bind("internal")
	require.Empty(t, c.Run(u, "rebind", nil).Failure)
	c.healsAt(1)
	assert.Equal(t, internal, addressOf(t, u))
}
