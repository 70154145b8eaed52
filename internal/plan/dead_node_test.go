package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// silenced has a pod on each of three Nodes, of which n2 has just been found dead.
func silenced(w *world, manifest string) *world {
	w.setNodes(0, 3).withManifest(manifest).withControl(3).resize()
	w.placePods("n0", "n1", "n2")
	w.wait(time.Hour)
	w.silence(2)
	return w
}

func (w *world) silence(at int) {
	pod := &w.seen.Pods[at]
	pod.Ready, pod.OnDeadNode, pod.Since = false, true, w.now
}

func (w *world) addPod(node string, ready bool) {
	w.seen.Pods = append(w.seen.Pods, plan.Pod{Name: fmt.Sprint("pod", len(w.seen.Pods)), ReplicaSet: "coredns-1", Node: node, Ready: ready, Since: w.now})
	w.observe()
}

// removeUnready does what the ReplicaSet does when the count falls.
func (w *world) removeUnready() {
	w.seen.Lingering = slices.DeleteFunc(slices.Clone(w.seen.Pods), func(pod plan.Pod) bool { return !pod.OnDeadNode })
	w.seen.Pods = slices.DeleteFunc(w.seen.Pods, func(pod plan.Pod) bool { return !pod.Ready })
	w.observe()
}

func (w *world) observe() {
	status := &w.seen.Deployment.Status
	status.ObservedGeneration, status.UpdatedReplicas = w.seen.Deployment.Generation, int32(len(w.seen.Pods))
}

func (w *world) after(d time.Duration) [2]int {
	w.wait(d)
	w.loop()
	return w.size()
}

func TestADeadPodGetsAStandIn(t *testing.T) {
	for holder, w := range map[string]*world{"replicas": newWorld(t), "HPA": newWorld(t).withHPA(1, 10)} {
		t.Run(holder, func(t *testing.T) {
			silenced(w, "{}")
			require.Equal(t, w.now.Add(12*time.Second), w.loop().Wake)
			require.Equal(t, [2]int{3, 3}, w.after(11*time.Second), "a live kubelet may yet undo the marking")
			w.wait(time.Second)
			assert.NotContains(t, codes(plan.Health(w.intent, w.seen, w.decide(plan.Request{}), w.now)), finding.BelowFloor)
			w.settle(plan.Request{})
			require.Equal(t, [2]int{4, 4}, w.size(), "a rise needs no database")

			w.addPod("n2", false)
			require.Equal(t, [2]int{5, 5}, w.after(0), "the stand-in is on the dead Node too")
			w.addPod("n0", false)
			require.Equal(t, [2]int{5, 5}, w.after(30*time.Second))
			w.seen.Pods[4].Ready = true
			w.settle(plan.Request{})
			require.Equal(t, [2]int{5, 5}, w.size(), "a fall does")
			require.Equal(t, [2]int{3, 3}, w.after(0))
			memory, _ := w.seen.Memory()
			assert.Zero(t, memory.BeforeStandIns)

			w.removeUnready()
			w.after(time.Minute)
			w.setNode("n2", notReady)
			w.after(time.Hour)
			w.setNode("n2")
			w.seen.Lingering = nil
			require.Zero(t, w.count(plan.PodEvicted), "while the Node is dead")
			w.after(10 * time.Second)
			assert.Equal(t, 1, w.count(plan.PodEvicted), "once it is back")
		})
	}
}

func TestStandInsAreBounded(t *testing.T) {
	w := silenced(newWorld(t), "{}")
	for range 10 {
		if w.after(time.Minute)[1] > len(w.seen.Pods) {
			w.addPod("n2", false)
		}
	}
	assert.Equal(t, [2]int{7, 7}, w.size())
}

func TestEachDeadNodeGetsAStandIn(t *testing.T) {
	w := silenced(newWorld(t).setNodes(3, 7), "{}")
	w.wait(5 * time.Second)
	w.silence(1)
	require.Equal(t, [2]int{4, 4}, w.after(7*time.Second))
	w.addPod("n3", false)
	require.Equal(t, [2]int{5, 5}, w.after(5*time.Second))
	w.addPod("n4", true)
	w.setNode("n3", notReady)
	require.Equal(t, [2]int{6, 6}, w.after(0), "n3 had died with the others")
	w.addPod("n5", true)
	assert.Equal(t, [2]int{3, 3}, w.after(0))
}

func TestANodeThatReturnsMeanwhileCostsNoPodThatServes(t *testing.T) {
	for standInReady, want := range map[bool][2]int{false: {3, 3}, true: {4, 4}} {
		w := silenced(newWorld(t), "{}")
		w.after(12 * time.Second)
		w.addPod("n0", standInReady)
		w.seen.Pods[2].Ready, w.seen.Pods[2].OnDeadNode = true, false
		assert.Equal(t, want, w.after(0))
		assert.Equal(t, [2]int{3, 3}, w.after(shrinkDelay))
	}
}

func TestStandInsStayDuringARollout(t *testing.T) {
	w := silenced(newWorld(t), "{}")
	w.after(12 * time.Second)
	w.addPod("n0", true)
	w.stallRollout()
	assert.Equal(t, [2]int{4, 4}, w.after(time.Hour))
}

func TestWhenADeadPodIsLeftToKubernetes(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"dnsfloor is paused":       func(w *world) { w.seen.Deployment.Annotations[intent.PausedAnnotation] = "true" },
		"replace is off":           func(w *world) { w.withManifest("availability: {replace: false}").withControl(3) },
		"no Node is free for it":   func(w *world) { w.editTemplate(antiAffinity(corev1.LabelHostname, dnsLabels)) },
		"the marking was undone":   func(w *world) { w.seen.Pods[2].Ready, w.seen.Pods[2].OnDeadNode = true, false },
		"failover did not mark it": func(w *world) { w.seen.Pods[2].OnDeadNode = false },
	} {
		w := silenced(newWorld(t), "{}")
		arrange(w)
		w.setNode("n2", notReady)
		assert.Equal(t, [2]int{3, 3}, w.after(time.Minute), name)
		assert.Zero(t, w.count(plan.PodEvicted), name)
	}
}

func TestADeadPodWithoutAStandInIsEvictedOnceItsNodeIsNotReady(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"policy.max allows no more":    func(w *world) { w.withManifest("policy: {max: 3}").withControl(3) },
		"the count is someone else's":  func(w *world) { w.someoneSets("kubectl", 4); w.addPod("n0", false) },
		"the account allows no higher": func(w *world) { w.intent.Credential = &intent.Credential{MaxReplicas: 3} },
	} {
		w := silenced(newWorld(t), "{}")
		arrange(w)
		before := w.size()
		require.Equal(t, before, w.after(time.Minute), name)
		w.setNode("n2", notReady)
		w.settle(plan.Request{})
		require.Zero(t, w.count(plan.PodEvicted), name)
		w.loop()
		assert.Equal(t, plan.Evict{Pod: "pod2", OnDeadNode: true}, w.taken[len(w.taken)-1].Write, name)
	}
}

func TestWhatKeepsADeadPodFromEvictionIsReported(t *testing.T) {
	for name, arrange := range map[string]func(*world){
		"a budget":  func(w *world) { w.addBudget("strict", dnsLabels) },
		"a rollout": (*world).stallRollout,
		"an outage": func(w *world) { w.setNodes(3, 6, notReady) },
	} {
		w := silenced(newWorld(t), "policy: {max: 3}")
		arrange(w)
		w.setNode("n2", notReady)
		w.wait(time.Minute)
		assert.Contains(t, codes(w.loop().Findings), finding.ReplaceBlocked, name)
		assert.Zero(t, w.count(plan.PodEvicted), name)
	}
}
