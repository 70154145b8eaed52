package plan

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/count"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan/nodecache"
)

// Snapshot is what Kubernetes holds that bears on one target. A plan only reads it. Every list is sorted by name.
type Snapshot struct {
	Target intent.Target
	// Deployment is nil when the target does not exist.
	Deployment *appsv1.Deployment
	// DaemonSet names one that runs DNS pods in its place, if it does not.
	DaemonSet string
	// HPAs are those that scale the target.
	HPAs []*autoscalingv2.HorizontalPodAutoscaler
	// Budgets are all those in the target's namespace.
	Budgets []*policyv1.PodDisruptionBudget
	// Pods are the target's live replicas, and Spread is SpreadOf them.
	Pods    []Pod
	Spread  Spread
	Traffic Traffic
	// Autoscalers names the running cluster-proportional-autoscalers that size the target.
	Autoscalers []string
	Nodes       nodecache.Reader
	// Remembered is the last Memory seen. It stands in when the annotation is lost, as with a recreated HPA.
	Remembered *Memory
	// Forbidden is what the account may not do. The list of a forbidden watch is empty because it is unknown.
	Forbidden []Access
	// InstalledPaused is set by the Helm release's value paused.
	InstalledPaused bool
}

// HPA returns the autoscaler that holds the floor, or nil. Anyone else's comes before dnsfloor's own.
func (s Snapshot) HPA() *autoscalingv2.HorizontalPodAutoscaler {
	if foreign := s.foreignHPAs(); len(foreign) > 0 {
		return foreign[0]
	}
	return s.ownHPA()
}

// Replicas is the Deployment's replica count.
func (s Snapshot) Replicas() int {
	if s.Deployment == nil {
		return 0
	}
	return int(ptr.Deref(s.Deployment.Spec.Replicas, 1))
}

// CurrentFloor is the floor in force, whoever set it: the HPA's minReplicas or, without one, the replica count.
func (s Snapshot) CurrentFloor() int {
	if hpa := s.HPA(); hpa != nil {
		return int(ptr.Deref(hpa.Spec.MinReplicas, 1))
	}
	return s.Replicas()
}

func (s Snapshot) size() Size {
	if hpa := s.HPA(); hpa != nil {
		return Size{Replicas: s.Replicas(), Min: s.CurrentFloor(), Max: int(hpa.Spec.MaxReplicas)}
	}
	return Size{Replicas: s.Replicas()}
}

// Ready counts the ready pods.
func (s Snapshot) Ready() int { return count.If(s.Pods, func(pod Pod) bool { return pod.Ready }) }

// SurvivesNodeLoss reports whether a ready pod would be left if any one Node died.
func (s Snapshot) SurvivesNodeLoss() bool { return len(s.Spread.ready) > 1 }

// holder returns the object that holds the floor.
func (s Snapshot) holder() metav1.Object {
	if hpa := s.HPA(); hpa != nil {
		return hpa
	}
	return s.Deployment
}

func (s Snapshot) foreignHPAs() []*autoscalingv2.HorizontalPodAutoscaler {
	return slices.DeleteFunc(slices.Clone(s.HPAs), func(hpa *autoscalingv2.HorizontalPodAutoscaler) bool { return s.owns(hpa) })
}

func (s Snapshot) ownHPA() *autoscalingv2.HorizontalPodAutoscaler { return findOwn(s, s.HPAs) }

func (s Snapshot) ownBudget() *policyv1.PodDisruptionBudget { return findOwn(s, s.Budgets) }

func findOwn[T metav1.Object](s Snapshot, objects []T) (own T) {
	if at := slices.IndexFunc(objects, func(object T) bool { return s.owns(object) }); at >= 0 {
		return objects[at]
	}
	return own
}

func (s Snapshot) owns(object metav1.Object) bool {
	return object.GetName() == s.Target.OwnName() && object.GetLabels()[intent.ManagedByLabel] == intent.Manager
}

// ownMeta is the metadata of an object that dnsfloor creates.
func (s Snapshot) ownMeta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Target.Namespace, Name: s.Target.OwnName(), Labels: map[string]string{intent.ManagedByLabel: intent.Manager}}
}

// hasMetrics reports whether the HPA can read its metrics. One that cannot never shrinks.
func hasMetrics(hpa *autoscalingv2.HorizontalPodAutoscaler) bool {
	return slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionTrue
	})
}

// Traffic says which pods the DNS Services send a client to. The most local comes last.
type Traffic int

// The kinds of traffic.
const (
	AnyNode Traffic = iota
	// PreferSameNode is the trafficDistribution of that name.
	PreferSameNode
	// SameNodeOnly is internalTrafficPolicy: Local.
	SameNodeOnly
)

// servesOtherNodes reports whether any client uses a pod on another Node. If none does, a pod
// that other Nodes cannot reach harms nobody, and taking it out harms its own Node's clients.
func (s Snapshot) servesOtherNodes() bool {
	return s.Traffic == AnyNode || (s.Traffic == PreferSameNode && len(s.Spread.ready) < s.Nodes.Len())
}
