package controller

import "context"

// campaign stands for the Lease from the first deploy or resize until release, unless DNS is a rival's.
func (conn *connection) campaign(ctx context.Context) {
	var ours bool // While Kubernetes cannot be seen, the last answer stands.
	managed := func() bool {
		in, _ := conn.store.Intent()
		if _, hasRival, err := conn.rival(in); err == nil {
			ours = !hasRival
		}
		return in.Sizing != nil && ours
	}
	supervise(ctx, conn.changes, managed, func(ctx context.Context, _ bool) { conn.elector.Run(ctx, conn.lead) })
}

// holdWithoutLease raises and repairs the floor for as long as no member holds the Lease and this one cannot
// take it. Every member may do so at once, since each write is a compare-and-swap.
func (conn *connection) holdWithoutLease(ctx context.Context) {
	stranded := func() bool { return conn.elector.Err() != nil }
	changes := func() (_, _ <-chan struct{}) { return conn.elector.ErrChanged(), nil }
	supervise(ctx, changes, stranded, func(ctx context.Context, _ bool) {
		for ctx.Err() == nil {
			caughtUp := conn.store.Changed()
			conn.hold(ctx, false)
			select {
			case <-ctx.Done():
			case <-caughtUp:
			}
		}
	})
}
