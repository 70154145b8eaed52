package daemon

import (
	"context"
	"sync"
	"sync/atomic"
)

// commands runs one command at a time, and gives it a head start on the loop, so that it can report
// the writes as its own. Each write is a compare-and-swap, so safety does not rest on that.
type commands struct {
	running sync.Mutex
	// headStart is done when the last command has ended, or has had as long as a repair may wait.
	headStart atomic.Pointer[context.Context]
}

// begin waits for the command before, and returns the function that ends this one.
func (c *commands) begin() (end func()) {
	c.running.Lock()
	headStart, cancel := context.WithTimeout(context.Background(), databaseTimeout)
	c.headStart.Store(&headStart)
	return func() {
		cancel()
		c.running.Unlock()
	}
}

// yield waits out the head start of a command, if one has just begun.
func (c *commands) yield(ctx context.Context) {
	if headStart := c.headStart.Load(); headStart != nil {
		select {
		case <-(*headStart).Done():
		case <-ctx.Done():
		}
	}
}
