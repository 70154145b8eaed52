package harness

import (
	"context"
	"fmt"
	"time"
)

// Patience bounds every wait. It is far beyond need, so that a loaded machine
// makes tests slow and not wrong.
const Patience = 2 * time.Minute

// Until calls check until it returns nil. If that takes longer than Patience,
// the error says what check last objected to.
func Until(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	var objection error
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 400*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if objection == nil || ctx.Err() == nil {
			objection = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting (%w): %w", context.Cause(ctx), objection)
		case <-time.After(pause):
		}
	}
}
