package cpa

import (
	"fmt"
	"math/rand/v2"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var now = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

// config is what an autoscaler's ConfigMap holds.
type config struct {
	mode   string
	params map[string]any
	// The ratios of a linear config, in tenths.
	nodeTenths, coreTenths int
}

type cluster struct {
	nodes      []node
	onePerNode bool
}

type node struct {
	milliCPU          int64
	cordoned, tainted bool
	notReadyFor       time.Duration
}

func (n node) exists() bool      { return true }
func (n node) schedulable() bool { return !n.cordoned && n.notReadyFor == 0 }
func (n node) present() bool     { return n.notReadyFor < 15*time.Minute }
func (n node) untainted() bool   { return !n.tainted }
func (n node) hosting() bool     { return n.present() && !n.tainted }

func (c cluster) count(counts func(node) bool) (nodes, cores int32) {
	var cpu resource.Quantity
	for _, n := range c.nodes {
		if counts(n) {
			nodes++
			cpu.Add(n.cpu())
		}
	}
	return nodes, int32(cpu.Value())
}

func (n node) cpu() resource.Quantity {
	return *resource.NewMilliQuantity(n.milliCPU, resource.DecimalSI)
}

func (n node) object(number int) *corev1.Node {
	name := fmt.Sprint("node", number)
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now.Add(-n.notReadyFor))}
	if n.notReadyFor > 0 {
		ready.Status = corev1.ConditionUnknown
	}
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name}},
		Spec:       corev1.NodeSpec{Unschedulable: n.cordoned},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: n.cpu()}, Conditions: []corev1.NodeCondition{ready}},
	}
	if n.tainted {
		object.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
	}
	return object
}

func (c cluster) deployment() *appsv1.Deployment {
	var deployment appsv1.Deployment
	if c.onePerNode {
		deployment.Spec.Template.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{ContainerPort: 53, HostPort: 53}}}}
	}
	return &deployment
}

type random struct{ *rand.Rand }

func (r random) oneIn(n int) bool { return r.IntN(n) == 0 }

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r random) config() config {
	params := map[string]any{"includeUnschedulableNodes": r.oneIn(2)}
	// Either count may go unused, but not both.
	unused := pick(r, "nodes", "cores", "", "")
	if r.oneIn(2) {
		params["nodesToReplicas"], params["coresToReplicas"] = r.ladder(100), r.ladder(2000)
		delete(params, unused+"ToReplicas")
		return config{mode: "ladder", params: params}
	}

	c := config{mode: "linear", params: params}
	if unused != "nodes" {
		c.nodeTenths = pick(r, 7, 14, 160, 1+r.IntN(300))
		params["nodesPerReplica"] = float64(c.nodeTenths) / 10
	}
	if unused != "cores" {
		c.coreTenths = pick(r, 2560, 1+r.IntN(3000))
		params["coresPerReplica"] = float64(c.coreTenths) / 10
	}
	least := r.IntN(4)
	params["min"], params["max"] = least, pick(r, 0, 0, least, least+r.IntN(30))
	params["preventSinglePointFailure"] = r.oneIn(2)
	return c
}

// ladder returns rungs in no order, which may fall as well as rise.
func (r random) ladder(top int) [][2]int {
	var rungs [][2]int
	for _, count := range r.Perm(top)[:1+r.IntN(15)] {
		rungs = append(rungs, [2]int{count, r.IntN(20)})
	}
	return rungs
}

func (r random) cluster() cluster {
	c := cluster{nodes: make([]node, 1+r.IntN(pick(r, 4, 30, 200))), onePerNode: r.oneIn(10)}
	troubled := r.oneIn(3)
	for i := range c.nodes {
		c.nodes[i] = node{milliCPU: pick[int64](r, 1930, 3920, 8000, 63_770, 384_000), tainted: r.oneIn(8)}
		if troubled {
			c.nodes[i].cordoned = r.oneIn(5)
			c.nodes[i].notReadyFor = pick(r, 0, 0, 0, 14*time.Minute, 16*time.Minute)
		}
	}
	return c
}
