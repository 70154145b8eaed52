package controller

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	// maxPendingEntries bounds what is kept for the history while there is no quorum.
	maxPendingEntries = 1000
	// batchFor lets the other writes of a plan go first, and share one transaction.
	batchFor = 100 * time.Millisecond
)

// historyQueue takes the history off the path of the writes that it records.
type historyQueue struct {
	store History
	log   *slog.Logger
	added chan struct{}

	// flushing keeps the entries in order.
	flushing sync.Mutex
	mu       sync.Mutex
	pending  []intent.HistoryEntry
}

func newHistoryQueue(config Config) *historyQueue {
	return &historyQueue{store: config.History, log: config.Log, added: make(chan struct{}, 1)}
}

func (q *historyQueue) add(entry intent.HistoryEntry) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.pending) < maxPendingEntries {
		q.pending = append(q.pending, entry)
	}
	notify.Nudge(q.added)
}

func (q *historyQueue) run(ctx context.Context) {
	for notify.Await(ctx, q.added) && notify.Sleep(ctx, batchFor) {
		if !q.flush(ctx) && notify.Sleep(ctx, databaseRetry) {
			notify.Nudge(q.added)
		}
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
	defer cancel()
	q.flush(stopping)
}

// flush stores the pending entries, and reports whether it could.
func (q *historyQueue) flush(ctx context.Context) bool {
	q.flushing.Lock()
	defer q.flushing.Unlock()
	q.mu.Lock()
	entries := slices.Clone(q.pending)
	q.mu.Unlock()
	if len(entries) == 0 {
		return true
	}
	if err := q.store.Append(ctx, entries...); err != nil {
		q.log.Debug("the history must wait", "error", err)
		return false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending = slices.Delete(q.pending, 0, len(entries))
	return true
}

// reportAction tells the log, the metrics, the history and Kubernetes' Events of an action. It does not block.
func (conn *connection) reportAction(who string, action plan.Action) {
	now := time.Now()
	if _, marks := action.Write.(plan.Mark); marks {
		_, again := conn.takenOut.Get(action.What)
		if conn.takenOut.Set(action.What, now, time.Minute); again {
			return // Its kubelet has only undone the mark, as it does every ten seconds.
		}
	}
	conn.log.Info(action.Summary, "why", action.Why, "by", who)
	conn.counters.taken.WithLabelValues(string(action.Kind)).Inc()
	conn.history.add(intent.HistoryEntry{Time: now, Who: who, Change: action.Change})
	select {
	case conn.events <- kube.Event{
		Time: now, Member: conn.key.member, Reason: string(action.Kind), Message: action.Summary + ": " + action.Why,
		Warning: action.Kind == plan.FloorRestored || action.Kind == plan.PodMarkedNotReady || action.Kind == plan.PodTakenOut,
	}:
	default:
	}
}

// sendEvents sends the Events. One that fails is still in the history and the log.
func (conn *connection) sendEvents(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-conn.events:
			sending, cancel := context.WithTimeout(ctx, writeTimeout)
			if err := conn.mirror.RecordEvent(sending, event); err != nil && ctx.Err() == nil {
				conn.log.Warn("an Event was lost", "error", err)
			}
			cancel()
		}
	}
}
