package daemon

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

// A command that has lost quorum waits for 10 s and more. The clock here is a fake one.
func TestACommandHoldsRepairsUpOnlyBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c commands
		waited := func() time.Duration {
			start := time.Now()
			c.yield(t.Context())
			return time.Since(start)
		}
		end := c.begin()
		assert.Equal(t, databaseTimeout, waited())
		assert.Zero(t, waited(), "while the same command goes on waiting")
		end()

		time.AfterFunc(time.Millisecond, c.begin())
		assert.Equal(t, time.Millisecond, waited(), "for a command that ends")
	})
}
