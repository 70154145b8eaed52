package failover

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/kube/client"
)

// Reason is the reason in the Ready condition of a pod that was marked.
const Reason = "DNSFloorNodeSilent"

const (
	// maxReportAge is for how long reports may be acted on once they have been gathered.
	maxReportAge = silentRounds * round
	// requestTimeout leaves the client time to give up on a dead API server and turn to another.
	requestTimeout = 5 * time.Second
)

// holdVote asks the observers about the pods that are lost, and marks those that the decision names.
func (w *Watcher) holdVote(ctx context.Context) error {
	view := w.config.View()
	if !view.observing() {
		return nil
	}
	v := w.gatherReports(ctx, view, w.targets.votedOn(time.Now()), round)
	heard := time.Now()
	if !v.findsReadyPodDead() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	live, err := w.readPods(ctx, view)
	if err != nil {
		return err
	}
	for _, marking := range decide(v, live) {
		if time.Since(heard) > maxReportAge {
			return nil // The next round brings another vote.
		}
		switch err := w.mark(ctx, marking, live[marking.UID].version); {
		case apierrors.IsConflict(err), apierrors.IsNotFound(err):
			return nil // Another observer was quicker, and the read is out of date.
		case err != nil:
			return fmt.Errorf("cannot mark pod %s not ready: %w", marking.Pod, err)
		}
		w.targets.noteMarked(marking.UID)
		w.config.Marked(marking)
	}
	return nil
}

func (v vote) findsReadyPodDead() bool {
	for _, d := range v.verdicts() {
		if d.pod.Ready {
			return true
		}
	}
	return false
}

// readPods names no resource version, which makes it a consistent read.
func (w *Watcher) readPods(ctx context.Context, view View) (map[types.UID]livePod, error) {
	list, err := w.config.Pods.List(ctx, metav1.ListOptions{LabelSelector: view.Selector})
	if err != nil {
		return nil, fmt.Errorf("cannot read the DNS pods: %w", err)
	}
	live := make(map[types.UID]livePod, len(list.Items))
	for i := range list.Items {
		pod := &list.Items[i]
		if pod.DeletionTimestamp != nil || pod.Status.Phase != corev1.PodRunning {
			continue
		}
		state := livePod{version: pod.ResourceVersion}
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodReady {
				state.ready = condition.Status == corev1.ConditionTrue
				state.marked = !state.ready && condition.Reason == Reason
			}
		}
		live[pod.UID] = state
	}
	return live, nil
}

// mark sets Ready to False, unless the pod has changed since that version.
func (w *Watcher) mark(ctx context.Context, marking Marking, version string) error {
	_, err := client.MarkNotReady(ctx, w.config.Pods, metav1.ObjectMeta{Name: marking.Pod, ResourceVersion: version}, Reason, marking.Why)
	return err
}
