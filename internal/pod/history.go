package pod

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube"
)

const (
	// historyKey is in the ConfigMap of the state. No Deployment's name has an underscore, so it is no target's key.
	historyKey = "_history.json"
	// maxHistory is the most bytes that are kept, which is about 500 entries. Every pod reads them at each change.
	maxHistory = 128 << 10
)

// Append implements controller.History. It passes over the entries that are there, so it is safe to call again.
func (s *store) Append(ctx context.Context, entries ...intent.HistoryEntry) error {
	_, err := s.change(ctx, func(next *state) error {
		next.record(entries)
		return nil
	})
	if err == nil {
		s.announce(ctx, entries)
	}
	return err
}

// History implements controller.History.
func (s *store) History(ctx context.Context) ([]intent.HistoryEntry, error) {
	latest, err := s.change(ctx, func(*state) error { return nil })
	return latest.entries(), err
}

// entries takes a mangled history for an empty one.
func (s state) entries() (kept []intent.HistoryEntry) {
	if json.Unmarshal([]byte(s.History), &kept) != nil {
		return nil
	}
	return kept
}

// record adds entries, and drops the oldest to make room.
func (s *state) record(entries []intent.HistoryEntry) {
	kept := s.entries()
	for _, e := range entries {
		e.Time, e.Why = e.Time.UTC(), fmt.Sprintf("%.*s", intent.LongestEvent, e.Why)
		if !slices.ContainsFunc(kept, e.Repeats) {
			kept = append(kept, e)
		}
	}
	for ; len(kept) > 0; kept = kept[1+len(kept)/20:] {
		if encoded, _ := json.Marshal(kept); len(encoded) <= maxHistory { // Entries always encode.
			s.History = string(encoded)
			return
		}
	}
}

// announce shows the changes as Events too.
func (s *store) announce(ctx context.Context, entries []intent.HistoryEntry) {
	for _, e := range slices.DeleteFunc(slices.Clone(entries), controller.IsIncident) {
		if e.From != "" || e.To != "" {
			e.What += fmt.Sprintf(": from %s to %s", cmp.Or(e.From, "none"), cmp.Or(e.To, "none"))
		}
		message := fmt.Sprintf("%s (%s; %s)", e.What, e.Why, e.Who)
		s.recordEvent(ctx, kube.Event{ID: e.Time.String() + message, Time: e.Time, Reason: "Changed", Message: message})
	}
}

// recordEvent records an Event on the manifest's ConfigMap.
func (s *store) recordEvent(ctx context.Context, event kube.Event) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.namespace(), Name: s.ManifestName()}
	if uid := s.about.Load(); uid != nil {
		about.UID = *uid
	}
	event.Member = s.name
	if err := event.Record(ctx, s.client, about); err != nil {
		s.log.Warn("an Event was lost", "error", err)
	}
}
