package pod

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"

	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/probe"
)

const (
	// lookForRoomEvery is how often a pod that shares its Node lists the others.
	lookForRoomEvery = 5 * time.Second
	// mostNodes is more than a cluster has in which pods must share one.
	mostNodes = 50
)

// keepApart evicts this pod if it shares its Node, and another has come free since. The scheduler spreads pods only as it
// places them, so after a drain, or in a cluster that began as one Node, they would go on sharing a vote and a fate.
// Its replacement counts no Node that is free already, so a move to one that has no room ends on a shared Node, and is not tried again.
func (m *member) keepApart(ctx context.Context) {
	var freeBefore sets.Set[string]
	for notify.Sleep(ctx, lookForRoomEvery) {
		members := m.peers.Members()
		if !yields(members, m.name) {
			freeBefore = nil
			continue
		}
		free, err := m.freeNodes(ctx, members)
		switch {
		case err != nil:
		case freeBefore == nil:
			freeBefore = free
			m.controller.Log.Info("this pod shares its Node with another member, and moves when a Node comes free")
		case freeBefore.IsSuperset(free):
			freeBefore = free
		default:
			// The Helm release's budget, if it has one, lets one pod go at a time.
			if m.link.Client.CoreV1().Pods(m.namespace()).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace(), Name: m.name}}) == nil {
				m.controller.Log.Info("this pod moves, since a Node has come free")
				return
			}
		}
	}
}

// yields reports whether a member shares its Node with one that is to stay.
func yields(members []probe.Member, name string) bool {
	own := probe.Index(members, name)
	return own >= 0 && slices.ContainsFunc(members, func(m probe.Member) bool { return m.Node == members[own].Node && m.Name < name })
}

// freeNodes names those that have no member, and whose labels and taints let this pod in. A cordon is a taint, and so is not being ready.
func (m *member) freeNodes(ctx context.Context, members []probe.Member) (sets.Set[string], error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	self, err := m.link.Client.CoreV1().Pods(m.namespace()).Get(ctx, m.name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	nodes, err := m.link.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: labels.Set(self.Spec.NodeSelector).String(), Limit: mostNodes})
	if err != nil {
		return nil, err
	}
	bars := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	free := sets.New[string]()
	for _, node := range nodes.Items {
		_, barred := scheduling.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, self.Spec.Tolerations, bars, true)
		if !barred && !slices.ContainsFunc(members, func(m probe.Member) bool { return m.Node == node.Name }) {
			free.Insert(node.Name)
		}
	}
	return free, nil
}
