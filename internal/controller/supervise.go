package controller

import (
	"context"
	"sync"
)

// supervise runs work while key gives one value other than zero, and afresh for the next. It asks again after either change.
func supervise[Key comparable](ctx context.Context, changes func() (_, _ <-chan struct{}), key func() Key, work func(context.Context, Key)) {
	var none Key
	for ctx.Err() == nil {
		current := key()
		term, end := context.WithCancel(ctx)
		var working sync.WaitGroup
		if current != none {
			working.Go(func() { work(term, current) })
		}
		for one, other := changes(); ctx.Err() == nil && key() == current; one, other = changes() {
			select {
			case <-ctx.Done():
			case <-one:
			case <-other:
			}
		}
		end()
		working.Wait()
	}
}
