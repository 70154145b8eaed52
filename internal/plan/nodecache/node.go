package nodecache

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Node is the little that dnsfloor keeps of a Kubernetes Node.
type Node struct {
	Name string
	// Kubelet is the kubelet's address and port.
	Kubelet string
	Ready   bool
	// Since is when the Node last became ready, or stopped being so.
	Since time.Time
	// Every label but the hostname repeats from Node to Node, so each is kept once.
	labels   []unique.Handle[label]
	hostname string
	taints   []corev1.Taint
	milliCPU int64
	cordoned bool
}

type label struct{ key, value string }

// Trim reduces a Kubernetes Node to what is kept.
func Trim(node *corev1.Node) *Node {
	host := &Node{
		Name:     node.Name,
		Kubelet:  kubeletAddress(node),
		labels:   make([]unique.Handle[label], 0, len(node.Labels)),
		hostname: node.Labels[corev1.LabelHostname],
		taints:   node.Spec.Taints,
		milliCPU: node.Status.Allocatable.Cpu().MilliValue(),
		cordoned: node.Spec.Unschedulable,
		Since:    node.CreationTimestamp.Time,
	}
	for key, value := range node.Labels {
		if key != corev1.LabelHostname || value == "" {
			host.labels = append(host.labels, unique.Make(label{key, value}))
		}
	}
	slices.SortFunc(host.labels, func(a, b unique.Handle[label]) int { return strings.Compare(a.Value().key, b.Value().key) })
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			host.Ready = condition.Status == corev1.ConditionTrue
			host.Since = cmp.Or(condition.LastTransitionTime.Time, host.Since)
		}
	}
	return host
}

func kubeletAddress(node *corev1.Node) string {
	const defaultPort = 10250
	port := cmp.Or(int(node.Status.DaemonEndpoints.KubeletEndpoint.Port), defaultPort)
	for _, kind := range []corev1.NodeAddressType{corev1.NodeInternalIP, corev1.NodeExternalIP} {
		for _, address := range node.Status.Addresses {
			if address.Type == kind {
				return net.JoinHostPort(address.Address, strconv.Itoa(port))
			}
		}
	}
	return ""
}

func (n *Node) ip() string {
	ip, _, _ := net.SplitHostPort(n.Kubelet)
	return ip
}

func (n *Node) equal(other *Node) bool {
	sameTaint := func(a, b corev1.Taint) bool { return a.MatchTaint(&b) && a.Value == b.Value }
	return n.Kubelet == other.Kubelet && n.milliCPU == other.milliCPU && n.cordoned == other.cordoned &&
		n.Ready == other.Ready && n.Since.Equal(other.Since) && n.hostname == other.hostname &&
		slices.Equal(n.labels, other.labels) && slices.EqualFunc(n.taints, other.taints, sameTaint)
}

// node rebuilds as much of the Node as Kubernetes' own matchers read.
func (n *Node) node() *corev1.Node {
	set := make(map[string]string, len(n.labels)+1)
	if n.hostname != "" {
		set[corev1.LabelHostname] = n.hostname
	}
	for _, l := range n.labels {
		set[l.Value().key] = l.Value().value
	}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: set}}
}

func isControlPlane(node *corev1.Node) bool {
	roles := []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node.kubernetes.io/microk8s-controlplane"}
	return slices.ContainsFunc(roles, labels.Set(node.Labels).Has)
}
