package pod

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/kube/client"
)

// history implements controller.History with Events on the manifest's ConfigMap.
type history struct {
	settings
	client *client.Client
	// about is that ConfigMap's UID, once it is known. Without it "kubectl describe" leaves an Event out.
	about atomic.Pointer[types.UID]
}

func (h *history) Append(ctx context.Context, entries ...intent.HistoryEntry) error {
	for _, e := range entries {
		message := fmt.Sprintf("%s: from %s to %s (%s; %s)", e.What, cmp.Or(e.From, "none"), cmp.Or(e.To, "none"), e.Why, e.Who)
		if err := h.record(ctx, kube.Event{ID: e.Time.String() + message, Time: e.Time, Reason: "Changed", Message: message}); err != nil {
			return err
		}
	}
	return nil
}

func (h *history) record(ctx context.Context, event kube.Event) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	about := corev1.ObjectReference{APIVersion: "v1", Kind: "ConfigMap", Namespace: h.namespace(), Name: h.ManifestName()}
	if uid := h.about.Load(); uid != nil {
		about.UID = *uid
	}
	event.Member = h.name
	return event.Record(ctx, h.client, about)
}
