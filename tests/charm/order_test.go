package charm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/charm/jujusim"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// threeUnits returns a settled model, whose leader is the first.
func threeUnits(t *testing.T) (c *cloud, leader, second, third *jujusim.Unit) {
	c = newCloud(t, 1)
	leader, second, third = c.addUnit("ctl1"), c.addUnit("ctl2"), c.addUnit("ctl3")
	c.Elect(leader)
	c.settlesAt(3)
	return c, leader, second, third
}

func TestALeaverThatIsAlreadyGoneIsNoFault(t *testing.T) {
	t.Parallel()
	c, leader, second, third := threeUnits(t)

	// The leader hears of both departures first, and each leaver goes just as the leader is about to remove it.
	resume := map[string]func(){"ctl2": c.Hold(second), "ctl3": c.Hold(third)}
	c.BeforeCall = func(u *jujusim.Unit, call jujusim.Call) {
		if u == leader && slices.Contains(call.Args, "remove") {
			name := call.Args[len(call.Args)-1]
			resume[name]()
			delete(resume, name)
			c.Settle()
		}
	}
	c.RemoveUnit(second)
	c.RemoveUnit(third)
	c.RunUntil(func() bool {
		require.NotContains(t, leader.Message, "no such node")
		return len(resume) == 0
	})
	c.settlesAt(1)
	assert.Equal(t, "active: floor 1", statusOf(leader))
}

func TestALeaverThatTheLeaderRemovesKeepsNoWorkingToken(t *testing.T) {
	t.Parallel()
	c, leader, second, _ := threeUnits(t)
	resume := c.Hold(second)
	c.RemoveUnit(second)
	c.Settle()
	require.Equal(t, 1, c.succeeded["cluster remove"])
	resume()
	c.settlesAt(3)
	assert.Equal(t, 2, c.succeeded["connect"])
	awaitFinding(t, leader, finding.CredentialExposed, false)
}

func TestANewLeaderWithStalePeerDataFoundsNoSecondCluster(t *testing.T) {
	t.Parallel()
	for name, founderGoes := range map[string]bool{"the founder stays": false, "the founder goes, and another member stays": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t, 1)
			founder, other, late := c.addUnit("ctl1"), c.addUnit("ctl2"), c.addUnit("ctl3")
			c.Elect(founder)

			// All hear of each other while none is a member. Then two form a cluster, and the third hears nothing of it.
			c.Configure(map[string]any{"restore": true})
			c.Settle()
			resume := c.Hold(late)
			c.Configure(map[string]any{"restore": false})
			c.Settle()
			require.Equal(t, 1, c.succeeded["cluster join"])
			if founderGoes {
				c.RemoveUnit(founder)
				c.Settle()
			}

			resume()
			c.Elect(late)
			c.Fire(late, "leader-elected")
			c.Fire(late, "config-changed")
			require.Equal(t, 1, c.succeeded["cluster bootstrap"])
			c.healsAt(3)
			assert.Equal(t, 1, c.succeeded["cluster bootstrap"])
			assert.Contains(t, c.Units(), other)
		})
	}
}

func TestTheUnitsStartAfreshOnceEveryMemberHasGone(t *testing.T) {
	t.Parallel()
	c := newCloud(t, 1)
	first := c.addUnit("ctl1")
	c.settlesAt(1)
	machineOf(first).Kill()
	c.ForceRemoveUnit(first)
	second := c.addUnit("ctl2")
	c.addUnit("ctl3")
	c.Elect(second)
	c.Settle()
	harness.Eventually(t, c.membersAreUnits)
	assert.Equal(t, 2, c.succeeded["cluster bootstrap"])
}
