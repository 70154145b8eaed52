package plan_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// holders are the ways in which a floor can be held.
var holders = map[string]func(require.TestingT) *world{
	"replicas":    newWorld,
	"an HPA":      func(t require.TestingT) *world { return newWorld(t).withHPA(1, 10) },
	"its own HPA": func(t require.TestingT) *world { return newWorld(t).withManifest("dns: {via: hpa}") },
}

func (w *world) withMin(least int) *world {
	m := w.intent.Settings()
	m.Policy.Min = least
	w.intent.Manifest = &m
	w.intent.Version.Generation++
	return w
}

func (w *world) setByHand(count int) {
	w.someoneSets("kubectl", count)
	w.someoneScales("kubectl", count)
}

// outwait lets the loop run through many shrink delays, and returns its last plan.
func (w *world) outwait() (last plan.Plan) {
	for range 20 {
		last = w.loop()
		w.wait(shrinkDelay)
	}
	return last
}

func TestNoCommandLowersACountThatItFound(t *testing.T) {
	takeOver := plan.Request{Command: true, Confirmed: true, TakeOver: true}
	for holder, start := range holders {
		for name, command := range map[string]func(*world) plan.Plan{
			"the first": func(w *world) plan.Plan { w.setByHand(20); return w.resize() },
			"after a release": func(w *world) plan.Plan {
				w.withMin(20).resize()
				w.intent = w.release(false)
				return w.withMin(1).resize()
			},
			"a take-over": func(w *world) plan.Plan {
				w.withMin(20).resize()
				w.intent.Cluster, w.intent.Sizing = "other", nil
				return w.withMin(1).settle(takeOver)
			},
			"after standing by": func(w *world) plan.Plan {
				w.setByHand(20)
				w.seen.Autoscalers = []string{"kube-system/dns-autoscaler"}
				w.settle(takeOver)
				w.seen.Autoscalers = nil
				return w.loop()
			},
		} {
			t.Run(holder+"/"+name, func(t *testing.T) {
				w := start(t)
				findings := command(w).Findings
				require.Equal(t, []finding.Code{finding.HigherFloor}, codes(findings))
				assert.Contains(t, findings[0].Remedy, "--allow-shrink")
				w.outwait()
				require.Equal(t, [2]int{20, 20}, w.size())

				w.allowShrink()
				assert.Equal(t, [2]int{1, 1}, w.size())
			})
		}
	}
}

func TestWhereAFallEndsAfterTheFloorHasPassedAFoundCount(t *testing.T) {
	for holder, start := range holders {
		for _, c := range []struct{ found, first, want int }{
			{found: 5, first: 5, want: 5},
			{found: 2, first: 1, want: 2},
			{found: 5, first: 2, want: 5},
			{found: 5, first: 7, want: 5},
			{found: 4, first: 2, want: 4},
		} {
			for how, fall := range map[string]func(*world) plan.Plan{"loop": (*world).outwait, "resize": (*world).resize} {
				w := start(t)
				w.setByHand(c.found)
				w.withMin(c.first).resize()
				w.withMin(9).resize()
				fall(w.withMin(1))
				assert.Equal(t, [2]int{c.want, c.want}, w.size(), "%s, by %s, %+v", holder, how, c)
			}
		}
	}
}

func TestACountThatWasTakenBackBoundsNothing(t *testing.T) {
	w := newWorld(t)
	w.setByHand(20)
	w.withMin(2).resize()
	w.someoneScales("helm", 1)
	w.loop()
	w.withMin(6).resize()
	w.withMin(2).resize()
	assert.Equal(t, 2, w.seen.CurrentFloor())
}

func onlyOnPool(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{"pool": "mian"} }

// stallRollout leaves the ready pods old, beside a new one that never starts.
func (w *world) stallRollout() {
	w.seen.Pods = append(w.seen.Pods, plan.Pod{Name: "new", ReplicaSet: "coredns-2", Unschedulable: true})
	w.seen.Deployment.Status.Replicas, w.seen.Deployment.Status.UpdatedReplicas = int32(len(w.seen.Pods)), 1
}

func TestNothingIsLoweredInBadTimes(t *testing.T) {
	for holder, start := range holders {
		for why, c := range map[string]struct{ trouble, mend func(*world) }{
			"a rollout": {(*world).stallRollout, func(w *world) { w.placePods("n0", "n1", "n2") }},
			"has not finished": { // The new ReplicaSet cannot even create a pod.
				func(w *world) { w.seen.Deployment.Status.Replicas, w.seen.Deployment.Status.UpdatedReplicas = 3, 0 },
				func(w *world) { w.placePods("n0", "n1", "n2") },
			},
			"no Node can host DNS": {
				func(w *world) { w.setNodes(0, 4, tainted("oops")).placePods() }, func(w *world) { w.setNodes(0, 4) },
			},
			"3 of 4 Nodes are NotReady": {func(w *world) { w.setNodes(1, 4, notReady) }, func(w *world) { w.setNodes(1, 2) }},
			"internalTrafficPolicy: Local": {
				func(w *world) { w.seen.Traffic = plan.SameNodeOnly }, func(w *world) { w.seen.Traffic = plan.AnyNode },
			},
			"matches no Node": {
				func(w *world) { w.setNodes(0, 4, labelled("type", "virtual-kubelet")) }, func(w *world) { w.setNodes(0, 4) },
			},
		} {
			t.Run(holder+"/"+why, func(t *testing.T) {
				troubled := func() *world {
					w := start(t).setNodes(0, 4).withControl(3)
					w.resize()
					w.placePods("n0", "n1", "n2")
					c.trouble(w)
					return w.withControl(1)
				}
				w := troubled()
				for _, p := range []plan.Plan{w.outwait(), w.resize()} {
					held := p.Findings[len(p.Findings)-1]
					require.Equal(t, finding.ShrinkHeld, held.Code)
					assert.Contains(t, held.Message, why)
				}
				require.Equal(t, [2]int{3, 3}, w.size())
				refusal := w.planRelease(w.intent, true).Refusal
				require.NotNil(t, refusal)
				assert.Contains(t, refusal.Error(), "--allow-shrink")

				c.mend(w)
				w.loop()
				require.Equal(t, [2]int{3, 3}, w.size(), "the delay starts when the trouble ends")
				w.outwait()
				assert.Equal(t, [2]int{2, 2}, w.size())

				w = troubled()
				w.allowShrink()
				assert.Less(t, w.seen.CurrentFloor(), 3)
			})
		}
	}
}

func TestANodeThatRunsAReadyPodCanHostOne(t *testing.T) {
	w := newWorld(t).setNodes(0, 2).editTemplate(antiAffinity(corev1.LabelHostname, dnsLabels))
	w.resize()
	w.placePods("n0", "n1")
	assert.Equal(t, 2, w.editTemplate(onlyOnPool).outwait().Floor)
}

func TestAFallThatWasHeldIsNotPinned(t *testing.T) {
	w := newWorld(t).setNodes(0, 41).withManifest("{follow: false, policy: {nodes: {per-replica: 2}}}")
	w.resize()
	w.setNodes(1, 41, notReady).wait(time.Hour)
	w.resize()
	w.setNodes(1, 41).outwait()
	assert.Equal(t, 21, w.seen.CurrentFloor())
}

func TestReplicasAreNotTakenBackInBadTimesAfterACrash(t *testing.T) {
	w := sized(t).withControl(1)
	w.placePods("n0", "n0", "n0")
	w.take(w.decide(plan.Request{Command: true, Confirmed: true}).Actions[:2]...)
	w.stallRollout()
	w.outwait()
	require.Equal(t, [2]int{1, 3}, w.size())
	w.placePods("n0", "n0", "n0")
	w.loop()
	assert.Equal(t, [2]int{1, 1}, w.size())
}

func TestRemovedMachinesHoldNothingUp(t *testing.T) {
	controlPlane := labelled("node-role.kubernetes.io/control-plane", "")
	threeLessTwo := func() *world {
		w := newWorld(t).setNodes(0, 3, controlPlane)
		w.resize()
		w.placePods("n0", "n1", "n2")
		w.intent = w.intent.WithoutNode("n1").WithoutNode("n2")
		return w
	}

	w := threeLessTwo().setNodes(1, 3, controlPlane, notReady)
	w.seen.Pods[1].ReplicaSet, w.seen.Pods[2].ReplicaSet = "coredns-0", "coredns-0"
	w.seen.Deployment.Status.Replicas, w.seen.Deployment.Status.UpdatedReplicas = 3, 1
	assert.Empty(t, w.resize().Findings)
	assert.Equal(t, 1, w.seen.CurrentFloor())
	assert.Equal(t, 1, w.outwait().Floor)
	assert.Equal(t, "NotReady, and removed from the record", plan.LeftOut(w.intent, w.seen, w.now)["n1"])
	w.cache.Delete("n1")
	w.loop()
	assert.Len(t, w.intent.Removed, 1, "a removal is kept only while its Node is")

	w = threeLessTwo()
	w.outwait()
	require.Equal(t, 2, w.seen.CurrentFloor())
	w.setNodes(1, 3, controlPlane, notReady).outwait()
	assert.Equal(t, 2, w.seen.CurrentFloor(), "machines that ran on, and stop much later, are an outage")
}

func TestTheLoopFallsOneStepEachDelay(t *testing.T) {
	for holder, start := range holders {
		w := start(t).withMin(21)
		w.resize()
		w.withMin(1).loop()
		var counts []int
		for range 5 {
			w.wait(shrinkDelay)
			w.loop()
			counts = append(counts, w.seen.Replicas())
		}
		assert.Equal(t, []int{11, 6, 3, 1, 1}, counts, holder)
	}
}

func TestWhichDeploysAreRefused(t *testing.T) {
	const every = "policy: {nodes: {per-replica: 2}}"
	for name, c := range map[string]struct {
		arrange  func(*world)
		manifest string
		refusal  finding.Code
		held     int
	}{
		"a selector that matches nothing": {manifest: "policy: {node-selector: pool=mian}", refusal: finding.NoNodesCounted, held: 21},
		"a selector that matches little":  {manifest: "policy: {nodes: {per-replica: 2}, node-selector: kubernetes.io/hostname=n1}", refusal: finding.ShrinkHeld, held: 21},
		"a forgotten policy":              {manifest: "{}", refusal: finding.ShrinkHeld, held: 21},
		"just over a step":                {manifest: "policy: {min: 10}", refusal: finding.ShrinkHeld, held: 21},
		"one step":                        {manifest: "policy: {min: 11}", held: 11},
		"a slip during an outage": {
			arrange: func(w *world) { w.setNodes(1, 41, notReady).wait(time.Hour) }, manifest: "{}", refusal: finding.ShrinkHeld, held: 21,
		},
		"the same policy after Nodes have left": {
			arrange: func(w *world) {
				for i := 4; i < 41; i++ {
					w.cache.Delete(fmt.Sprint("n", i))
				}
			},
			manifest: every, held: 2,
		},
		"any policy under someone else's count": {arrange: func(w *world) { w.setByHand(30) }, manifest: "{}", held: 30},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t).setNodes(0, 41)
			w.deploy(every)
			if c.arrange != nil {
				c.arrange(w)
			}
			var code finding.Code
			if refusal := w.deploy(c.manifest).Refusal; refusal != nil {
				code = refusal.Code
				assert.Contains(t, refusal.Remedy, "--allow-shrink")
			}
			assert.Equal(t, c.refusal, code)
			assert.Equal(t, c.held, w.seen.CurrentFloor())
		})
	}
}

func TestRestoreGoesAllTheWayButNotBelowSomeoneElsesCount(t *testing.T) {
	w := newWorld(t).withMin(20)
	w.resize()
	require.Equal(t, 1, w.planRelease(w.intent, true).Floor)
	require.Nil(t, w.planRelease(w.intent, true).Refusal)

	w.setByHand(30)
	assert.Equal(t, finding.HigherFloor, w.planRelease(w.intent, true).Refusal.Code)
	assert.Nil(t, w.planRelease(w.intent, false).Refusal)
}

func TestARiseStopsAtTheCeiling(t *testing.T) {
	for policy, c := range map[string]struct {
		cores string
		want  int
	}{
		"nodes: {per-replica: 0.0625}":          {"1", 7},
		"nodes: {per-replica: 0.05}":            {"64", 30},
		"nodes: {per-replica: 0.1}":             {"100m", 3},
		"nodes: {per-replica: 0.0625}, min: 9":  {"1", 9},
		"nodes: {per-replica: 0.0625}, max: 40": {"1", 40},
	} {
		w := newWorld(t).setNodes(0, 3, cpu(c.cores))
		w.setNode("gpu", cpu("10"), tainted("gpu"))
		findings := w.deploy("policy: {" + policy + "}").Findings
		assert.Equal(t, c.want, w.seen.CurrentFloor(), policy)
		assert.Equal(t, c.want != 40, len(findings) == 1 && findings[0].Code == finding.FloorCapped, policy)
	}
}

func TestTheCeilingLowersNothing(t *testing.T) {
	w := newWorld(t).setNodes(0, 3)
	w.deploy("policy: {nodes: {per-replica: 0.15}}")
	require.Equal(t, 20, w.seen.CurrentFloor())
	w.setNodes(0, 3, cpu("1")).outwait()
	w.resize()
	w.allowShrink()
	w.someoneSets("helm", 1)
	w.loop()
	assert.Equal(t, 20, w.seen.CurrentFloor())
}
