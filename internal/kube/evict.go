package kube

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/kube/marking"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	// evictedReason is the reason in the Ready condition of a pod that is about to be evicted, or has been.
	evictedReason = "DNSFloorEvicted"
	// withdrawTime covers the controller manager's work, and kube-proxy's second between two syncs.
	withdrawTime = 2 * time.Second
	// markAgainAfter comes after the status that a kubelet writes when it starts to
	// stop a pod, and well before the end of CoreDNS's usual lameduck of 5 s.
	markAgainAfter = time.Second
)

func (m *Mirror) mark(ctx context.Context, pod metav1.ObjectMeta, reason, message string) error {
	marked, err := m.Marker.Mark(ctx, pod, reason, message)
	if errors.Is(err, marking.ErrNeeded) {
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	var pods *informer[*corev1.Pod, replica]
	if m.locked(func() { pods = m.pods }); pods == nil {
		return err
	}
	return pods.wrote(marked, err)
}

// evict takes a pod out of service, and then evicts it, so that no query is lost even if it exits at once.
// It marks the pod again afterwards: while a terminating pod is ready, kube-proxy keeps its UDP flows.
func (m *Mirror) evict(ctx context.Context, w plan.Evict) error {
	pod := metav1.ObjectMeta{Name: w.Pod, UID: w.UID}
	if err := m.withdraw(ctx, pod); err != nil {
		return err
	}
	err := m.client.Evict(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: m.target.Namespace, Name: w.Pod},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(w.UID)),
	})
	if err == nil && !w.OnDeadNode && notify.Sleep(ctx, markAgainAfter) {
		_ = m.mark(ctx, pod, evictedReason, "") // The pod may well be gone. Whatever comes of this, it has been evicted.
	}
	return err
}

// withdraw returns once a pod has been out of service for withdrawTime, and the controller manager has
// noticed, which shows that it is there to replace the pod. A kubelet undoes a mark once in ten seconds,
// so the second one holds. It gives up if things have changed meanwhile.
func (m *Mirror) withdraw(ctx context.Context, pod metav1.ObjectMeta) error {
	const maxMarks = 2
	var others, marks int
	for {
		var ready, paused, noticed bool
		othersBefore, changed := others, m.Changed()
		m.locked(func() {
			seen := m.snapshot()
			at, known := m.podStore.find(pod.Name)
			if ready, paused, others = known && seen.Pods[at].Ready, seen.Paused(), seen.Ready(); ready {
				others--
			}
			noticed = seen.Deployment != nil && int(seen.Deployment.Status.ReadyReplicas) <= others
		})
		switch {
		case paused, others < othersBefore, ready && marks == maxMarks:
			return fmt.Errorf("%w: DNS changed while pod %s was taken out of service", ErrStale, pod.Name)
		case ready:
			marks++
			if err := m.mark(ctx, pod, evictedReason, "it is about to be evicted"); err != nil {
				return err
			}
			if !notify.Sleep(ctx, withdrawTime) {
				return ctx.Err()
			}
		case noticed:
			return nil
		default:
			select {
			case <-changed:
			case <-ctx.Done():
				return errors.New("the controller manager has not noticed that the pod is not ready, so it might not replace it; see whether one is running")
			}
		}
	}
}
