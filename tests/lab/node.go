package lab

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Node is one machine.
type Node struct {
	Name, IP, PodRange string
	// Zone is empty in a lab without zones.
	Zone string
	// Member is set by StartMembers.
	Member *harness.Daemon

	lab   *Lab
	plane *Plane
	proxy *harness.Process
	// earlierLog is how much of the member's log is from before RestartMembers.
	earlierLog int
}

func (l *Lab) startNodes(ctx context.Context) error {
	images, err := l.buildImages(ctx)
	if err != nil {
		return fmt.Errorf("cannot build the images: %w", err)
	}
	err = each(ctx, l.Nodes, func(n *Node, ctx context.Context) error {
		if err := n.boot(ctx, images); err != nil {
			return fmt.Errorf("cannot start %s: %w", n.Name, err)
		}
		return n.AwaitReady(ctx)
	})
	if err != nil {
		return err
	}
	return l.Kubectl(ctx, "", "label", "nodes", "node1", "node2", "node3", "node-role.kubernetes.io/control-plane=")
}

func (n *Node) dir() string { return "/run/" + n.Name }

func (n *Node) boot(ctx context.Context, images string) error {
	if err := os.MkdirAll(n.dir()+"/cni", 0o700); err != nil {
		return err
	}
	settings := struct {
		*Node
		Dir, Unpacked, Upstream string
	}{n, n.dir(), n.lab.unpacked, hubIP}
	for _, path := range []string{"containerd.toml", "kubelet.yaml", "resolv.conf", "cni/lab.conflist"} {
		text, err := render(filepath.Base(path), settings)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(n.dir(), path), []byte(text), 0o600); err != nil {
			return err
		}
	}
	if _, err := n.start("containerd", "--config="+n.dir()+"/containerd.toml"); err != nil {
		return err
	}
	if err := harness.Until(ctx, func(ctx context.Context) error { return n.loadImages(ctx, images) }); err != nil {
		return err
	}
	// Whatever its root, a kubelet listens on a socket in /var/lib/kubelet, so each needs its own.
	kubelet := []string{
		"unshare", "--mount", "--propagation=unchanged", "sh", "-c", `mount -n -t tmpfs tmpfs /var/lib/kubelet && exec "$0" "$@"`,
		"kubelet", "--config=" + n.dir() + "/kubelet.yaml", "--node-ip=" + n.IP,
		"--root-dir=" + n.dir() + "/kubelet", "--cert-dir=" + n.dir() + "/pki",
		"--kubeconfig=" + n.plane.kubeconfig, "--hostname-override=" + n.Name,
	}
	if n.Zone != "" {
		kubelet = append(kubelet, "--node-labels="+corev1.LabelTopologyZone+"="+n.Zone)
	}
	if _, err := n.startAs("kubelet", kubelet...); err != nil {
		return err
	}
	return n.startProxy(n.plane.kubeconfig)
}

func (n *Node) start(argv ...string) (*harness.Process, error) { return n.startAs(argv[0], argv...) }

// startAs runs a program on the node, with the unpacked runtime ahead of any that the machine has.
func (n *Node) startAs(name string, argv ...string) (*harness.Process, error) {
	path := fmt.Sprintf("PATH=%[1]s/usr/bin:%[1]s/usr/sbin:%s", n.lab.unpacked, os.Getenv("PATH"))
	return n.lab.Sandbox.Start(n.Name+"-"+name, []string{path}, n.enter(argv...)...)
}

// AwaitReady waits until the Node is Ready and has no taint that says otherwise.
func (n *Node) AwaitReady(ctx context.Context) error {
	return harness.Until(ctx, func(ctx context.Context) error {
		node, err := n.lab.Client.CoreV1().Nodes().Get(ctx, n.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue && len(node.Spec.Taints) == 0 {
				return nil
			}
		}
		return fmt.Errorf("%s is not ready; its taints are %v", n.Name, node.Spec.Taints)
	})
}
