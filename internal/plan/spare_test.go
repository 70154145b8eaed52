package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func TestSparesCostNobodyTheirCount(t *testing.T) {
	w := judged{newWorld(t).setNodes(0, 3).withHPA(3, 10).withControl(1), plan.Answers{}}
	w.someoneScales("installer", 3)
	require.Equal(t, 2, w.resize().Floor)
	w.add("a", "n0", good)
	w.add("b", "n1", good)
	w.add("c", "n2", good)
	w.wait(time.Hour)
	w.replaceA()
	w.add("d", "n0", outlier)
	w.expect(time.Second, "mark d")

	w.deletePod("b") // Its Node is drained, and the next pod lands beside d.
	w.add("e", "n0", plan.Answer{})
	w.expect(time.Second)
	w.answers["d"], w.answers["e"] = good, good
	w.kubeletRestores("d")
	for range 3 {
		w.after(time.Hour)
	}
	assert.Equal(t, [2]int{3, 3}, w.size())
}

func TestAPodOnAFaultyNodeEndsNoStandIn(t *testing.T) {
	w := scaledOffN0(t)
	c := w.pod("c")
	c.Ready, c.OnDeadNode, c.Since, w.answers["c"] = false, true, w.now, plan.Answer{}
	w.expect(15 * time.Second)
	require.Equal(t, [2]int{4, 4}, w.size())

	w.add("f", "n0", plan.Answer{})
	w.pod("f").Ready = false
	w.expect(time.Second)
	require.Equal(t, [2]int{5, 5}, w.size(), "the stand-in has landed on the faulty Node, and gets a spare")
	w.add("g", "n1", plan.Answer{})
	w.pod("g").Ready, w.answers["f"] = false, outlier
	for range 3 {
		w.kubeletRestores("f")
		w.expect(10*time.Second, "mark f")
		assert.Zero(t, w.count(plan.FloorLowered), "the ReplicaSet would delete g, which is still starting")
	}

	w.pod("g").Ready, w.answers["g"] = true, good
	w.expect(time.Second)
	assert.Equal(t, [2]int{4, 4}, w.size())
}
