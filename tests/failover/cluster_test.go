//go:build lab

package failover

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// cluster is DNS on Nodes whose addresses can be taken away. The test plays the ReplicaSet and the kubelets.
type cluster struct {
	*harness.Site
	t    *testing.T
	pods []*corev1.Pod
	// addresses are those of each Node and its pods.
	addresses map[string][]string
}

var lastAddress int

// newCluster puts a pod on the Node named by each letter, behind a dual-stack Service for DNS and another for metrics.
func newCluster(t *testing.T, nodes string) *cluster {
	t.Helper()
	site, err := plane.NewSite(t.Context())
	require.NoError(t, err)
	c := &cluster{Site: site, t: t, addresses: map[string][]string{}}
	t.Cleanup(func() {
		plane.ControllerManager().Thaw()
		require.NoError(t, site.Client.CoreV1().Nodes().DeleteCollection(context.WithoutCancel(t.Context()), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	require.NoError(t, site.AddDNS(t.Context(), harness.WithoutHPA, harness.WithReplicas(int32(len(nodes)))))
	c.kubectl("patch", "service", harness.DNSName, "--patch", `{"spec":{"ipFamilyPolicy":"RequireDualStack"}}`)
	c.addService("metrics", corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 9153}}})
	for node := range strings.SplitSeq(nodes, "") {
		if c.addresses[node] == nil {
			require.NoError(t, site.AddNode(t.Context(), node, func(n *corev1.Node) { n.Name, n.Status.Addresses[0].Address = node, c.newAddress(node) }))
		}
		c.addPod(node)
	}
	c.awaitOut()
	return c
}

func (c *cluster) kubectl(args ...string) {
	c.t.Helper()
	_, err := c.Run(c.t.Context(), "kubectl", "", args...)
	require.NoError(c.t, err)
}

func (c *cluster) addService(name string, spec corev1.ServiceSpec) {
	spec.Selector = map[string]string{"k8s-app": "kube-dns"}
	_, err := c.Client.CoreV1().Services(c.Namespace).Create(c.t.Context(), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{})
	require.NoError(c.t, err)
}

func (c *cluster) ip(verb string, addresses ...string) {
	for _, address := range addresses {
		output, err := exec.CommandContext(c.t.Context(), "ip", "address", verb, address+"/32", "dev", "lo").CombinedOutput()
		require.NoError(c.t, err, "%s", output)
	}
}

func (c *cluster) newAddress(node string) string {
	lastAddress++
	address := fmt.Sprintf("192.0.2.%d", lastAddress)
	c.ip("add", address)
	c.addresses[node] = append(c.addresses[node], address)
	return address
}

// cut silences a Node and its pods, and reconnect brings them back.
func (c *cluster) cut(node string)       { c.ip("delete", c.addresses[node]...) }
func (c *cluster) reconnect(node string) { c.ip("add", c.addresses[node]...) }

func (c *cluster) addPod(node string) {
	const hash = "5d78c9869d"
	pods, address := c.Client.CoreV1().Pods(c.Namespace), c.newAddress(node)
	pod, err := pods.Create(c.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "coredns-" + hash + "-", Labels: map[string]string{"k8s-app": "kube-dns", "pod-template-hash": hash},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "coredns-" + hash, UID: hash, Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
			Name: "coredns", Image: "coredns", Ports: []corev1.ContainerPort{{ContainerPort: harness.DNSPort, Protocol: corev1.ProtocolUDP}},
		}}},
	}, metav1.CreateOptions{})
	require.NoError(c.t, err)
	pod.Status.Phase, pod.Status.PodIP = corev1.PodRunning, address
	pod.Status.PodIPs = []corev1.PodIP{{IP: address}, {IP: fmt.Sprintf("2001:db8::%d", lastAddress)}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	pod, err = pods.UpdateStatus(c.t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(c.t, err)
	c.pods = append(c.pods, pod)

	conn, err := net.ListenPacket("udp", net.JoinHostPort(address, strconv.Itoa(harness.DNSPort)))
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for packet := make([]byte, 512); ; {
			size, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(packet[:size], from)
		}
	}()
}

// undoMarks does what the Node's kubelet does within ten seconds.
func (c *cluster) undoMarks(node string) {
	for _, pod := range c.pods {
		if pod.Spec.NodeName == node {
			patch := []byte(`{"status":{"conditions":[{"type":"Ready","status":"True","reason":null}]}}`)
			_, err := c.Client.CoreV1().Pods(c.Namespace).Patch(c.t.Context(), pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
			require.NoError(c.t, err)
		}
	}
}

func (c *cluster) slices(services string) []discoveryv1.EndpointSlice {
	list, err := c.Client.DiscoveryV1().EndpointSlices(c.Namespace).List(c.t.Context(),
		metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + " in (" + services + ")"})
	require.NoError(c.t, err)
	return list.Items
}

// awaitOut waits until each pod shows in both families and both Services, out of service on just these Nodes.
func (c *cluster) awaitOut(nodes ...string) {
	c.t.Helper()
	harness.Eventually(c.t, func(context.Context) error {
		count := 0
		for _, slice := range c.slices("coredns,metrics") {
			for _, e := range slice.Endpoints {
				if want := !slices.Contains(nodes, *e.NodeName); *e.Conditions.Ready != want || *e.Conditions.Serving != want {
					return fmt.Errorf("the endpoint on %s in %s has %s", *e.NodeName, slice.Name, &e.Conditions)
				}
				count++
			}
		}
		if count != 3*len(c.pods) {
			return fmt.Errorf("there are %d endpoints", count)
		}
		return nil
	})
}

// manage starts a member on each of the named Nodes.
func (c *cluster) manage(nodes ...string) []*harness.Daemon {
	c.t.Helper()
	members := harness.TestCluster(c.t, nodes...)
	// The pods only echo, and nothing here would replace one.
	deploy, err := members[0].Deploy(c.Site, fmt.Sprintf("{policy: {min: %d}, availability: {replace: false, rebalance: false}}", len(c.pods)), "--no-wait")
	require.NoError(c.t, err)
	members[0].Exits(c.t, 0, deploy)
	return members
}

// awaitFailover waits for each member to give a reason with this in it, or with none to be armed.
func awaitFailover(t *testing.T, reason string, members ...*harness.Daemon) (status api.Status) {
	t.Helper()
	for _, d := range members {
		harness.Eventually(t, func(ctx context.Context) (err error) {
			if status, err = d.Status(ctx); err == nil && (status.Failover.Armed != (reason == "") || !strings.Contains(status.Failover.Reason, reason)) {
				return fmt.Errorf("on %s, failover is %+v", d.Name, status.Failover)
			}
			return err
		})
	}
	return status
}
