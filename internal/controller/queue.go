package controller

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// commandQueue runs one command at a time, and gives it a head start on the loop, so that it can report
// the writes as its own. Each write is a compare-and-swap, so safety does not rest on that.
type commandQueue struct {
	clock   clock.Clock
	running sync.Mutex
	last    atomic.Pointer[runningCommand]
}

type runningCommand struct {
	began time.Time
	ended chan struct{}
}

// begin waits for the command before, and returns the function that ends this one.
func (q *commandQueue) begin() (end func()) {
	q.running.Lock()
	command := &runningCommand{began: q.clock.Now(), ended: make(chan struct{})}
	q.last.Store(command)
	return func() {
		q.last.Store(nil)
		close(command.ended)
		q.running.Unlock()
	}
}

// yield waits for a command that has just begun, but no longer than a repair may wait.
func (q *commandQueue) yield(ctx context.Context) {
	if command := q.last.Load(); command != nil && q.clock.Since(command.began) < databaseTimeout {
		select {
		case <-command.ended:
		case <-q.clock.After(databaseTimeout - q.clock.Since(command.began)):
		case <-ctx.Done():
		}
	}
}
