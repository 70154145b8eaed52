package plan

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/internal/english"
)

// Rollout says how far the pods are from the replica count.
type Rollout struct {
	Replicas int
	Ready    int
	// Unschedulable counts the replicas that no Node has room for. They are not waited for.
	Unschedulable int
	// Done is set when every replica that can be scheduled is ready.
	Done bool
	// Waiting says what is not ready, and why.
	Waiting string
}

// Rollout measures the pods against the replica count.
func (s Snapshot) Rollout() Rollout {
	r := Rollout{Replicas: s.Replicas(), Ready: s.Ready()}
	if s.Deployment == nil {
		r.Waiting = s.missingTarget().Message
		return r
	}
	if !s.May(WatchPods) {
		r.Ready = int(s.Deployment.Status.ReadyReplicas)
		if r.Done = r.Ready == r.Replicas; !r.Done {
			r.Waiting = WatchPods.denied() + " to say why"
		}
		return r
	}
	for _, pod := range s.Pods {
		if pod.Unschedulable {
			r.Unschedulable++
		}
	}
	starting := slices.IndexFunc(s.Pods, func(pod Pod) bool { return !pod.Ready && !pod.Unschedulable })
	switch {
	case starting >= 0:
		r.Waiting = s.Pods[starting].trouble()
	case len(s.Pods) < r.Replicas:
		r.Waiting = fmt.Sprintf("only %d of %s exist%s", len(s.Pods), english.Count(r.Replicas, "pod"), s.creationFailure())
	case r.Ready > r.Replicas:
		r.Waiting = english.Count(r.Ready-r.Replicas, "pod") + " still to stop"
	case r.Ready == 0 && len(s.Pods) > 0:
		r.Waiting = s.Pods[0].trouble()
	default:
		r.Done = true
	}
	return r
}

func (pod Pod) trouble() string {
	if pod.Node == "" {
		return fmt.Sprintf("pod %s is not scheduled: %s", pod.Name, pod.Reason)
	}
	return fmt.Sprintf("pod %s on %s is not ready: %s", pod.Name, pod.Node, pod.Reason)
}

// creationFailure says why pods cannot be created, such as a quota.
func (s Snapshot) creationFailure() string {
	for _, condition := range s.Deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return ": " + condition.Message
		}
	}
	return ""
}
