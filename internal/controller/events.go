package controller

import (
	"context"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// reportAction tells the log, the metrics, the history and Kubernetes' Events of an action. It does not block.
func (conn *connection) reportAction(who string, action plan.Action) {
	now := conn.clock.Now()
	conn.log.Info(action.Summary, "why", action.Why, "by", who)
	conn.counters.taken.WithLabelValues(string(action.Kind)).Inc()
	conn.history.add(intent.HistoryEntry{Time: now, Who: who, Change: action.Change})
	select {
	case conn.events <- kube.Event{
		Time: now, Member: conn.key.member, Reason: string(action.Kind), Message: action.Summary + ": " + action.Why,
		Warning: action.Kind == plan.FloorRestored || action.Kind == plan.PodMarkedNotReady,
	}:
	default:
	}
}

// announce sends the Events. One that fails is still in the history and the log.
func (conn *connection) announce(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-conn.events:
			sending, cancel := context.WithTimeout(ctx, writeTimeout)
			if err := conn.mirror.Announce(sending, event); err != nil && ctx.Err() == nil {
				conn.log.Warn("an Event was lost", "error", err)
			}
			cancel()
		}
	}
}
