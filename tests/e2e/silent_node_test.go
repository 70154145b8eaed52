package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/failover"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// unattended is the Node whose kubelet the test plays.
const unattended = "unattended"

func inZone(zone string) harness.NodeOption {
	return func(node *corev1.Node) { node.Labels[corev1.LabelTopologyZone] = zone }
}

// asKubeadm prefers a Node without a DNS pod, and leaves the rest to the scheduler's default spreading.
func asKubeadm(dns *harness.DNS) {
	noSpread(dns)
	preferOwnNode(dns)
}

// asCanonical has soft spreads over zones and Nodes besides.
func asCanonical(dns *harness.DNS) {
	preferOwnNode(dns)
	pod := &dns.Deployment.Spec.Template.Spec
	zones := pod.TopologySpreadConstraints[0]
	zones.TopologyKey = corev1.LabelTopologyZone
	pod.TopologySpreadConstraints = append(pod.TopologySpreadConstraints, zones)
}

func preferOwnNode(dns *harness.DNS) {
	template := &dns.Deployment.Spec.Template
	template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{
			TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: template.Labels},
		}}},
	}}
}

// The dead Node stays Ready throughout, and is the largest, so the scheduler chooses it wherever the spread ties.
func TestADeadNodesPodIsReplacedAndTheSpreadReturns(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]harness.DNSOption{
		"kubeadm":              {asKubeadm, harness.WithoutHPA},
		"Canonical Kubernetes": {asCanonical},
		"k3s":                  {hardSpread, harness.WithoutHPA},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := siteWithUnattendedNode(t, threeControlNodes, options...)
			since := time.Now()
			silence(t, site)

			harness.Eventually(t, func(context.Context) error {
				dns := readDNS(t, site)
				if size := dns.Size(); size.Replicas != 3 || size.Ready != 3 || len(dns.Pods) != 3 {
					return fmt.Errorf("DNS has size %+v, and %d pods", size, len(dns.Pods))
				}
				return nil
			})
			assert.Len(t, unattendedPods(t, site), 2, "the dead pod, and a stand-in that the scheduler put beside it")
			awaitSettledPlan(t, d, site)
			assert.Zero(t, evictions(t, site, since), "a pod that serves would be moved to the dead Node")

			attend(t, site)
			awaitSpread(t, d, map[string]int{"node1": 1, "node2": 1, unattended: 1})
			assert.Equal(t, 1, evictions(t, site, since))
		})
	}
}

func TestADeadNodesPodIsEvictedWhereNoReplicaMayBeAdded(t *testing.T) {
	t.Parallel()
	site, d := siteWithUnattendedNode(t, "policy: {min: 3, max: 3}", asKubeadm, harness.WithoutHPA)
	since := time.Now()
	silence(t, site)
	awaitSettledPlan(t, d, site)
	require.Zero(t, evictions(t, site, since), "while the Node looks Ready")
	awaitSize(t, site, harness.Size{Replicas: 3, Ready: 2})

	kubectl(t, site, "taint", "node", site.NodeName(unattended), corev1.TaintNodeUnreachable+":NoSchedule")
	require.NoError(t, site.SetNodeReady(t.Context(), unattended, corev1.ConditionUnknown, time.Now()))
	awaitSize(t, site, harness.Size{Replicas: 3, Ready: 3})
	assert.Equal(t, 1, evictions(t, site, since))
}

// siteWithUnattendedNode has a ready pod on each of three Nodes, in three zones.
func siteWithUnattendedNode(t *testing.T, manifest string, options ...harness.DNSOption) (*harness.Site, *harness.Daemon) {
	t.Helper()
	site := shared.Site(t)
	for host, cpu := range map[string]string{"node1": "1", "node2": "1", unattended: "64"} {
		require.NoError(t, site.AddNode(t.Context(), host, inZone(host), harness.WithCPU(cpu)))
	}
	require.NoError(t, site.AddDNS(t.Context(), append(options, harness.WithReplicas(3))...))
	attend(t, site)
	d := daemonWithMetrics(t, "seed")
	deploy(t, d, site, manifest)
	awaitSpread(t, d, map[string]int{"node1": 1, "node2": 1, unattended: 1})
	return site, d
}

func unattendedPods(t *testing.T, site *harness.Site) []corev1.Pod {
	t.Helper()
	list, err := site.Client.CoreV1().Pods(site.Namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + site.NodeName(unattended)})
	require.NoError(t, err)
	return list.Items
}

// attend ends the deleted pods of the unattended Node, and starts the next one that comes.
func attend(t *testing.T, site *harness.Site) {
	t.Helper()
	harness.Eventually(t, func(ctx context.Context) error {
		pods := unattendedPods(t, site)
		if at := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }); at >= 0 {
			return errors.Join(site.Client.CoreV1().Pods(site.Namespace).Delete(ctx, pods[at].Name, *metav1.NewDeleteOptions(0)), errors.New("a pod lingered"))
		}
		if len(pods) == 0 {
			return errors.New("no pod has come to the Node")
		}
		return nil
	})
	setUnattendedReady(t, site, corev1.ConditionTrue, "", time.Now())
}

// silence marks the unattended Node's pod as failover would have, long enough ago for it to be replaced.
func silence(t *testing.T, site *harness.Site) {
	t.Helper()
	setUnattendedReady(t, site, corev1.ConditionFalse, failover.Reason, time.Now().Add(-12*time.Second))
}

func setUnattendedReady(t *testing.T, site *harness.Site, status corev1.ConditionStatus, reason string, since time.Time) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": %q, "reason": %q, "lastTransitionTime": %q}]}}`,
		status, reason, since.UTC().Format(time.RFC3339))
	_, err := site.Client.CoreV1().Pods(site.Namespace).Patch(t.Context(), unattendedPods(t, site)[0].Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	require.NoError(t, err)
}
