package daemon

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/store"
)

const (
	// maxPendingEntries bounds what is kept for the history while there is no quorum.
	maxPendingEntries = 1000
	// gatherFor lets the other writes of a plan go first, and share one transaction.
	gatherFor = 100 * time.Millisecond
)

// journal takes the history off the path of the writes that it records.
type journal struct {
	store func(context.Context, ...store.Entry) error
	log   *slog.Logger
	added chan struct{}

	// flushing keeps the entries in order.
	flushing sync.Mutex
	mu       sync.Mutex
	pending  []store.Entry
}

func newJournal(store func(context.Context, ...store.Entry) error, log *slog.Logger) *journal {
	return &journal{store: store, log: log, added: make(chan struct{}, 1)}
}

func (j *journal) add(entry store.Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.pending) < maxPendingEntries {
		j.pending = append(j.pending, entry)
	}
	select {
	case j.added <- struct{}{}:
	default:
	}
}

func (j *journal) run(ctx context.Context) {
	var due <-chan time.Time
	for {
		select {
		case <-j.added:
			if due == nil {
				due = time.After(gatherFor)
			}
		case <-due:
			if due = nil; !j.flush(ctx) {
				due = time.After(databaseRest)
			}
		case <-ctx.Done():
			stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
			defer cancel()
			j.flush(stopping)
			return
		}
	}
}

// flush stores the pending entries, and reports whether it could.
func (j *journal) flush(ctx context.Context) bool {
	j.flushing.Lock()
	defer j.flushing.Unlock()
	j.mu.Lock()
	entries := slices.Clone(j.pending)
	j.mu.Unlock()
	if len(entries) == 0 {
		return true
	}
	if err := j.store(ctx, entries...); err != nil {
		j.log.Debug("the history must wait", "error", err)
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.pending = slices.Delete(j.pending, 0, len(entries))
	return true
}
