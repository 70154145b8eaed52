package harness

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// NodeOption changes a Node before it is created.
type NodeOption func(*corev1.Node)

// ControlPlaneNode labels a Node as kubeadm does. Use it only on a private
// control plane, where other tests do not see it.
func ControlPlaneNode(node *corev1.Node) {
	node.Labels["node-role.kubernetes.io/control-plane"] = ""
}

// WithCPU sets a Node's allocatable CPU, such as "1930m".
func WithCPU(quantity string) NodeOption {
	return func(node *corev1.Node) {
		node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse(quantity)
		node.Status.Capacity[corev1.ResourceCPU] = resource.MustParse(quantity)
	}
}

// NodeName returns what Kubernetes calls one of the site's machines: its host
// name, with the site as the domain where the control plane is shared.
func (s *Site) NodeName(host string) string {
	if len(s.NodeLabels) == 0 {
		return host
	}
	return host + "." + s.Namespace
}

// AddNode creates a Ready Node of four cores, at a loopback address.
func (s *Site) AddNode(ctx context.Context, host string, options ...NodeOption) error {
	name := s.NodeName(host)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
			corev1.LabelHostname:   name,
			corev1.LabelOSStable:   "linux",
			corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{
			Phase:       corev1.NodeRunning,
			Capacity:    nodeResources("4", "16Gi"),
			Allocatable: nodeResources("3920m", "15Gi"),
			Conditions:  nodeConditions(corev1.ConditionTrue, time.Now()),
			Addresses: []corev1.NodeAddress{
				{Type: corev1.NodeInternalIP, Address: s.Sandbox.NewAddress().String()},
				{Type: corev1.NodeHostName, Address: name},
			},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
		},
	}
	maps.Copy(node.Labels, s.NodeLabels)
	for _, option := range options {
		option(node)
	}
	if _, err := s.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("cannot add Node %s: %w", name, err)
	}
	return nil
}

// SetNodeReady sets a Node's Ready condition, as it has been since a time.
// Nothing else follows from it: no taint is added, and its pods stay.
func (s *Site) SetNodeReady(ctx context.Context, host string, status corev1.ConditionStatus, since time.Time) error {
	nodes := s.Client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, s.NodeName(host), metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Status.Conditions = nodeConditions(status, since)
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func nodeResources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cpu),
		corev1.ResourceMemory: resource.MustParse(memory),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
}

func nodeConditions(ready corev1.ConditionStatus, since time.Time) []corev1.NodeCondition {
	return []corev1.NodeCondition{{
		Type:               corev1.NodeReady,
		Status:             ready,
		LastHeartbeatTime:  metav1.Now(),
		LastTransitionTime: metav1.NewTime(since),
	}}
}
