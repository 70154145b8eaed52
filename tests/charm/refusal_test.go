package charm

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRefusedWritesDoNotTrapTheSponsor(t *testing.T) {
	t.Parallel()
	c := newCloud(t, 1)
	c.addUnit("ctl1")
	c.settlesAt(1)

	// A used token's secret is removed, and the card that names it stays as it was.
	c.addUnit("ctl2")
	c.RunUntil(func() bool { return c.succeeded["cluster join"] > 0 })
	c.RefuseIf = func() bool {
		c.RefuseIf = nil
		return true
	}
	c.Fire(c.Leader(), "update-status")
	c.settlesAt(3)

	// The application is removed while a hook is making a token.
	c.addUnit("ctl3")
	made := c.succeeded["cluster add"]
	c.RefuseIf = func() bool {
		if c.succeeded["cluster add"] > made {
			c.RefuseIf = nil
			c.RemoveApplication()
		}
		return false
	}
	c.Settle()
	assert.Empty(t, c.Units())
}
