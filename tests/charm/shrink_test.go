package charm

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

var allowShrink = map[string]any{"allow-shrink": true}

func TestARefusedShrinkNamesItsAction(t *testing.T) {
	t.Parallel()
	const names = "to apply the manifest anyway, run the resize action with allow-shrink=true; "
	c := newCloud(t, 1)
	c.setManifest("policy: {min: 10}")
	leader, other := c.addUnit("ctl1"), c.addUnit("ctl2")
	c.Elect(leader)
	c.healsAt(10)
	stored := func() string { return machineOf(leader).OK(t, "manifest", "show").Stdout }

	since := time.Now()
	c.setManifest("policy: {min: 4}")
	c.Settle()
	assert.Regexp(t, "^blocked: "+names+".*from 10 to 4", statusOf(leader))
	assert.NotContains(t, leader.Message, "--allow-shrink")
	assert.Equal(t, leader.Message, c.Run(leader, "resize", nil).Failure)
	assert.Contains(t, stored(), "min: 10")
	writes, err := c.site.Writes(since)
	require.NoError(t, err)
	assert.Empty(t, writes)

	assert.Equal(t, "4", c.Run(leader, "resize", allowShrink).Results["floor"])
	assert.Equal(t, "active: floor 4", statusOf(leader))
	assert.Contains(t, stored(), "min: 4")
	c.healsAt(4)

	// A plain deploy refuses this one even after it has been applied, and the action need not run on the leader.
	c.Configure(map[string]any{"manifest": strings.Replace(stored(), c.site.NodeLabels.String(), "pool=mian", 1)})
	c.Settle()
	assert.Regexp(t, "^blocked: "+names+".*pool=mian", statusOf(leader))
	assert.Empty(t, c.Run(other, "resize", allowShrink).Failure)
	assert.Contains(t, stored(), "pool=mian")
	c.UpdateStatus()
	assert.Equal(t, "active: floor 4", statusOf(leader))
}

func TestACountThatWasFoundStaysUntilTheActionLowersIt(t *testing.T) {
	t.Parallel()
	c := newCloud(t, 1, harness.WithReplicas(8))
	u := c.addUnit("ctl1")
	c.settlesAt(8)
	c.UpdateStatus()
	assert.Regexp(t, "^active: floor 1; to lower DNS to it, run the resize action with allow-shrink=true; DNS stays at 8", statusOf(u))

	assert.Empty(t, c.Run(u, "resize", allowShrink).Failure)
	c.healsAt(1)
}
