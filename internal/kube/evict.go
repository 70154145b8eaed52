package kube

import (
	"context"
	"fmt"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// withdrawAfter comes after the status that a kubelet writes when it starts to
// stop a pod, and well before the end of CoreDNS's usual lameduck of 5 s.
const withdrawAfter = time.Second

// evict evicts a pod, and then marks it not ready. While a terminating pod is
// ready, kube-proxy keeps its UDP flows, and a query from a source port that was
// used before would still go to it after CoreDNS has exited.
func (m *Mirror) evict(ctx context.Context, w plan.Evict) error {
	err := m.client.Evict(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: m.target.Namespace, Name: w.Pod},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(w.UID)),
	})
	if err != nil {
		return err
	}
	select {
	case <-ctx.Done():
	case <-time.After(withdrawAfter):
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"conditions":[{"type":"Ready","status":"False","reason":"DNSFloorEvicted"}]}}`, w.UID)
		// The pod may well be gone. Whatever comes of this, it has been evicted.
		_, _ = m.client.Pods(m.target.Namespace).Patch(ctx, w.Pod, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: intent.Manager}, "status")
	}
	return nil
}
