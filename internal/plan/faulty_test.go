package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func TestALateReplacementHasItsTimeToStart(t *testing.T) {
	w := newJudged(t, "{}")
	w.replaceA()
	w.expect(5 * time.Minute) // A quota, or a controller manager that is down, holds the new pod up.
	w.add("d", "n0", plan.Answer{})
	w.seen.Pods[2].Ready = false
	assert.NotContains(t, w.expect(time.Second), finding.FaultyNode)
	assert.Contains(t, w.expect(2*time.Minute), finding.FaultyNode)
}
