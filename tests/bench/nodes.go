package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const (
	imagesPerNode = 20
	// statusPeriod is how often a kubelet reports a status that has not changed.
	statusPeriod = 5 * time.Minute
	writers      = 4
)

func nodeName(i int) string { return fmt.Sprintf("worker-%05d", i) }

// lifelike gives a Node what a kubelet and a cloud would.
func lifelike(i int) harness.NodeOption {
	return func(node *corev1.Node) {
		harness.WithCPU("16")(node)
		zone := fmt.Sprint("zone-", i%3)
		maps.Copy(node.Labels, map[string]string{
			"beta.kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux", "node-role.kubernetes.io/worker": "",
			corev1.LabelInstanceTypeStable: "general-16", corev1.LabelTopologyRegion: "region-1", corev1.LabelTopologyZone: zone,
			"example.com/pool": fmt.Sprint("pool-", i%20), "example.com/rack": fmt.Sprint("rack-", i/40),
		})
		node.Annotations = map[string]string{"node.alpha.kubernetes.io/ttl": "0", "volumes.kubernetes.io/controller-managed-attach-detach": "true"}
		node.Spec.ProviderID = "example://" + zone + "/" + node.Name
		for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
			node.Status.Conditions = append(node.Status.Conditions, corev1.NodeCondition{
				Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind), Message: "the kubelet has no " + string(kind),
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			})
		}
		id := fmt.Sprintf("%.16x", sha256.Sum256([]byte(node.Name)))
		node.Status.NodeInfo = corev1.NodeSystemInfo{
			MachineID: id, SystemUUID: id, BootID: id, KernelVersion: "6.8.0-45-generic", OSImage: "Ubuntu 24.04.1 LTS",
			ContainerRuntimeVersion: "containerd://1.7.22", KubeletVersion: "v1.34.3", OperatingSystem: "linux", Architecture: "amd64",
		}
		for image := range imagesPerNode {
			name := fmt.Sprintf("images.example.com/team-%d/service-%d", image%5, image)
			node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
				Names:     []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.2.3"},
				SizeBytes: int64(image+1) << 24,
			})
		}
	}
}

// inParallel calls do for each number from first up to, and without, end.
func inParallel(ctx context.Context, first, end int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(writers)
	for i := first; i < end && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// reportStatuses sends the Nodes' unchanged statuses at a kubelet's rate, until ctx ends.
func reportStatuses(ctx context.Context, site *harness.Site, nodes int, sent *atomic.Int64) {
	ticker := time.NewTicker(min(statusPeriod/time.Duration(nodes), 5*time.Second))
	defer ticker.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Ready","lastHeartbeatTime":%q}]}}`, now.UTC().Format(time.RFC3339))
			if _, err := site.Client.CoreV1().Nodes().PatchStatus(ctx, nodeName(i%nodes), patch); err == nil {
				sent.Add(1)
			}
		}
	}
}

// relabel changes a Node in a way that dnsfloor must plan for.
func relabel(ctx context.Context, site *harness.Site, node, value int) error {
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"example.com/round":"%d"}}}`, value)
	_, err := site.Client.CoreV1().Nodes().Patch(ctx, nodeName(node), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}
