package plan

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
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
func (o Snapshot) Rollout() Rollout {
	r := Rollout{Replicas: o.Replicas(), Ready: o.Ready()}
	if o.Deployment == nil {
		r.Waiting = missingTarget(o.Target).Message
		return r
	}
	if !o.May(WatchPods) {
		r.Ready = int(o.Deployment.Status.ReadyReplicas)
		if r.Done = r.Ready == r.Replicas; !r.Done {
			r.Waiting = WatchPods.lacked() + " to say why"
		}
		return r
	}
	for _, pod := range o.Pods {
		if pod.Unschedulable {
			r.Unschedulable++
		}
	}
	starting := slices.IndexFunc(o.Pods, func(pod Pod) bool { return !pod.Ready && !pod.Unschedulable })
	switch {
	case starting >= 0:
		r.Waiting = o.Pods[starting].trouble()
	case len(o.Pods) < r.Replicas:
		r.Waiting = fmt.Sprintf("only %d of %s exist%s", len(o.Pods), plural(r.Replicas, "pod"), o.creationFailure())
	case r.Ready > r.Replicas:
		r.Waiting = plural(r.Ready-r.Replicas, "pod") + " still to stop"
	case r.Ready == 0 && len(o.Pods) > 0:
		r.Waiting = o.Pods[0].trouble()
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
func (o Snapshot) creationFailure() string {
	for _, condition := range o.Deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return ": " + condition.Message
		}
	}
	return ""
}
