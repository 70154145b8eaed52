package controller

import (
	"net"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/failover"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// failoverView is made from memory alone, so that it holds when a control node has just died.
func (conn *connection) failoverView() failover.View {
	in, _ := conn.store.Intent()
	view := failover.View{Self: conn.key.member, Members: conn.peers.Members()}
	err := conn.view(func(seen plan.Snapshot) {
		if view.Off = plan.FailoverOff(in, seen); view.Off != "" {
			return
		}
		view.Selector = metav1.FormatLabelSelector(seen.Deployment.Spec.Selector)
		view.Pods = make([]failover.Pod, 0, len(seen.Pods))
		for _, pod := range seen.Pods {
			if host := seen.Nodes.Get(pod.Node); host != nil && pod.IP != "" {
				view.Pods = append(view.Pods, failover.Pod{
					Name: pod.Name, UID: pod.UID, Node: pod.Node, IP: pod.IP, Port: pod.Port, Kubelet: host.Kubelet, Ready: pod.Ready,
				})
			}
		}
		view.NodeOf = nodesOf(view.Members, seen)
	})
	if err != nil {
		view.Off = err.Error()
	}
	return view
}

// nodesOf gives the Node that each member runs on, where that is known.
func nodesOf(members []failover.Member, seen plan.Snapshot) map[string]string {
	ips := make(map[string]string, len(members))
	for _, member := range members {
		ips[member.Name], _, _ = net.SplitHostPort(member.Address)
	}
	nodes := seen.Nodes.LocateAll(ips)
	for _, member := range members {
		if member.Node != "" {
			nodes[member.Name] = member.Node
		}
	}
	return nodes
}

func (conn *connection) marked(m failover.Marking) {
	conn.report(conn.who, plan.Action{
		Kind:    plan.PodMarkedNotReady,
		Summary: "Mark pod " + m.Pod + " on " + m.Node + " not ready",
		Change:  intent.Change{What: "pod " + m.Pod + " on " + m.Node, From: "ready", To: "not ready", Why: m.Why},
	})
}
