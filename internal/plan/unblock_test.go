package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// wedged has an old pod on each of three Nodes, and a new one that their anti-affinity keeps out.
func wedged(t *testing.T) *world {
	w := newWorld(t).setNodes(0, 3).withControl(3).editTemplate(antiAffinity(corev1.LabelHostname, dnsLabels))
	w.resize()
	w.wedge()
	return w
}

func (w *world) wedge() {
	w.placePods("n0", "n1", "n2")
	w.stallRollout()
	w.seen.Pods[3].Since = w.now
	w.seen.Pods[3].Reason = "Unschedulable: 0/3 nodes are available: 3 node(s) didn't match pod anti-affinity rules."
}

func TestAnOldPodMakesRoomForARollout(t *testing.T) {
	w := wedged(t)
	w.now = w.loop().Wake
	require.Zero(t, w.count(plan.PodEvicted), "before Kubernetes has had its turn")
	assert.True(t, w.settle(plan.Request{}).NeedsConfirming)
	require.Zero(t, w.count(plan.PodEvicted), "from stale knowledge")

	w.loop()
	require.Equal(t, plan.LeavingReason, w.seen.Pods[0].Mark)
	require.Zero(t, w.count(plan.PodEvicted), "while kube-proxy may still use it")

	w.seen.Deployment.Status.ReadyReplicas = 3
	w.outwait()
	require.Zero(t, w.count(plan.PodEvicted), "while no controller manager has noticed")

	w.seen.Deployment.Status.ReadyReplicas = 2
	w.outwait()
	require.Equal(t, 1, w.count(plan.PodEvicted), "and no more while the new pod is not ready")
	eviction := w.taken[len(w.taken)-1]
	assert.Equal(t, plan.Evict{Pod: "pod0", UID: "pod0"}, eviction.Write)
	assert.True(t, eviction.Lowers, "an eviction must be as fresh as a lowering")

	var last plan.Plan
	for range 5 {
		w.wedge()
		w.seen.Deployment.Status.ObservedGeneration = w.seen.Deployment.Generation
		last = w.outwait()
	}
	assert.Equal(t, 3, w.count(plan.PodEvicted))
	assert.Equal(t, []finding.Code{finding.RolloutBlocked}, codes(last.Findings))
}

func TestWhenARolloutIsLeftAlone(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"the new pod asks for too much": func(w *world) { w.seen.Pods[3].Reason = "Unschedulable: 3 Insufficient cpu." },
		"no Node takes the new pod":     func(w *world) { w.editTemplate(onlyOnPool) },
		"an old pod is not ready":       func(w *world) { w.seen.Pods[0].Ready = false },
		"a new pod is starting": func(w *world) {
			w.seen.Pods = append(w.seen.Pods, plan.Pod{Name: "starting", ReplicaSet: "coredns-2", Node: "n3"})
			w.seen.Deployment.Status.UpdatedReplicas = 2
		},
		"the pod that waits is old":    func(w *world) { w.seen.Deployment.Status.UpdatedReplicas = 3 },
		"the rollout is paused":        func(w *world) { w.seen.Deployment.Spec.Paused = true },
		"the budget allows none":       func(w *world) { w.ownBudget().Status.DisruptionsAllowed = 0 },
		"most Nodes are NotReady":      func(w *world) { w.setNodes(3, 7, notReady) },
		"a Node has only its own pod":  func(w *world) { w.seen.Traffic = plan.SameNodeOnly },
		"the floor did not fill Nodes": func(w *world) { w.withControl(1).forgeWrote(2) },
	} {
		t.Run(name, func(t *testing.T) {
			w := wedged(t)
			arrange(w)
			w.wait(time.Minute)
			w.loop()
			assert.Zero(t, w.count(plan.PodLeaving)+w.count(plan.PodEvicted))
		})
	}
}

func (w *world) forgeWrote(wrote int) {
	memory, _ := w.seen.Memory()
	memory.Wrote = wrote
	w.seen.Deployment.Annotations[intent.MemoryAnnotation] = memory.Annotation()
}

func TestAQuestionWithAnotherSelectorForgetsNoDrain(t *testing.T) {
	w := crowded(t)
	w.setNode("n3", cordoned)
	w.cache.Delete("n3")
	stored := w.intent
	w.withManifest("policy: {node-selector: pool=other}").decide(plan.Request{})
	w.intent = stored
	w.wait(time.Minute)
	w.loop()
	assert.Zero(t, w.count(plan.ReplicaAdded))
}

func TestARolloutThatHasLostANodeIsReported(t *testing.T) {
	w := wedged(t)
	w.cache.Delete("n2")
	w.seen.Pods[2] = plan.Pod{Name: "pod2", ReplicaSet: "coredns-1", Unschedulable: true, Reason: w.seen.Pods[3].Reason}
	assert.Contains(t, codes(w.outwait().Findings), finding.RolloutBlocked)
	assert.Zero(t, w.count(plan.PodEvicted))
}
