package e2e

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func unusable(node *corev1.Node) {
	node.Spec.Taints = []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}
}

// As DNS starts on the first Node of a cluster, and the others come up later.
func TestPodsSpreadAsNodesCanTakeThem(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	for _, host := range []string{"node2", "node3"} {
		require.NoError(t, site.AddNode(t.Context(), host, unusable))
	}
	d := daemonWithMetrics(t, "seed")
	since := time.Now()
	deploy(t, d, site, threeControlNodes)

	awaitSettledPlan(t, d, site)
	assert.Zero(t, trials(t, d), "no other Node can take a pod")
	assert.False(t, harness.Get[api.Status](t, d, "status").SurvivesNodeLoss)

	kubectl(t, site, "taint", "node", site.NodeName("node2"), "reserved-")
	awaitSpread(t, d, map[string]int{"node1": 2, "node2": 1})
	awaitSettledPlan(t, d, site)
	assert.Equal(t, 1, trials(t, d), "two and one is balanced")

	kubectl(t, site, "taint", "node", site.NodeName("node3"), "reserved-")
	awaitSpread(t, d, map[string]int{"node1": 1, "node2": 1, "node3": 1})
	awaitSize(t, site, harness.Settled(3))
	assert.Equal(t, 2, trials(t, d))
	assert.Zero(t, evictions(t, site, since))
	assert.True(t, harness.Get[api.Status](t, d, "status").SurvivesNodeLoss)
	d.OK(t, "status", "--check")
	awaitEvents(t, site, plan.PodLeaving)
}

func TestASchedulerThatDoesNoBetterCostsNoPod(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t, harness.WithReplicas(3))
	awaitSize(t, site, harness.Settled(3))
	require.NoError(t, site.AddNode(t.Context(), "full", harness.WithCPU("10m")))
	d, before := harness.TestDaemon(t, "seed"), podNames(t, site)
	deploy(t, d, site, threeControlNodes)

	assert.Contains(t, awaitFinding(t, d, finding.RebalanceStopped).Message, "holds 3 of the 3 pods")
	assert.Subset(t, podNames(t, site), before)
	d.Exits(t, 3, harness.Command{Args: []string{"status", "--check"}})
}

func TestNoPodGoesThatNothingHasReplaced(t *testing.T) {
	t.Parallel()
	site := harness.PrivateSite(t, harness.WithPods())
	addNodes(t, site, "node1")
	require.NoError(t, site.AddNode(t.Context(), "node2", unusable))
	require.NoError(t, site.AddDNS(t.Context()))
	d := daemonWithMetrics(t, "seed")
	since := time.Now()
	deploy(t, d, site, threeControlNodes+"availability: {disruption-budget: false}")

	// No replica is added while the Deployment's status is behind, and a frozen controller would leave it so.
	awaitSettledPlan(t, d, site)
	kubectl(t, site, "rollout", "status", "deployment/coredns")
	site.ControllerManager().Freeze()
	kubectl(t, site, "taint", "node", site.NodeName("node2"), "reserved-")
	awaitSize(t, site, harness.Size{Min: 4, Replicas: 4, Ready: 3})
	assert.Equal(t, 3, harness.Get[api.Status](t, d, "status").Floor, "the added replica is no part of the floor")
	awaitSettledPlan(t, d, site)
	assert.Empty(t, podWrites(t, site, since))

	// A release in the middle gives the replica back.
	d.OK(t, "release")
	site.ControllerManager().Thaw()
	awaitSize(t, site, harness.Settled(3))
}

func TestTheOnlyNodeThatCanHostDNSDrains(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	for _, host := range []string{"control1", "control2", "control3"} {
		require.NoError(t, site.AddNode(t.Context(), host, unusable))
	}
	deploy(t, harness.TestDaemon(t, "seed"), site, threeControlNodes)
	assert.Empty(t, budgets(t, site))
	drain(t, site, "node1")
}

// besideACordonedNode has all its pods on node1, though another Node could host DNS.
func besideACordonedNode(t *testing.T, options ...harness.DNSOption) *harness.Site {
	t.Helper()
	site := siteWithDNS(t, options...)
	require.NoError(t, site.AddNode(t.Context(), "cordoned", func(node *corev1.Node) { node.Spec.Unschedulable = true }))
	return site
}

func TestOneReplicaNeverBlocksADrain(t *testing.T) {
	t.Parallel()
	site := besideACordonedNode(t)
	d := harness.TestDaemon(t, "seed")
	deploy(t, d, site, threeControlNodes)
	require.Equal(t, "coredns-dnsfloor", budgets(t, site))

	deploy(t, d, site, "policy: {prevent-single-point-failure: false}")
	assert.Empty(t, budgets(t, site))
	drain(t, site, "node1")
}

func TestTheBudgetKeepsTheLastPodAndGivesWayToTheDistributions(t *testing.T) {
	t.Parallel()
	site := besideACordonedNode(t)
	d := harness.TestDaemon(t, "seed")
	deploy(t, d, site, threeControlNodes)

	result, err := site.Run(t.Context(), "kubectl", "", "drain", site.NodeName("node1"), "--timeout=6s")
	require.Error(t, err, "the drain took every DNS pod")
	assert.Contains(t, result.Stderr, "disruption budget")
	assert.Positive(t, harness.Get[api.Status](t, d, "status").Ready)

	kubectl(t, site, "create", "poddisruptionbudget", "distribution", "--selector=k8s-app=kube-dns", "--max-unavailable=1")
	harness.Eventually(t, func(context.Context) error {
		if names := budgets(t, site); names != "distribution" {
			return fmt.Errorf("the budgets are %q", names)
		}
		return nil
	})
	addNodes(t, site, "node2")
	drain(t, site, "node1")
}

func TestUnreadyPodsNeverBlockADrain(t *testing.T) {
	t.Parallel()
	site := besideACordonedNode(t)
	deploy(t, harness.TestDaemon(t, "seed"), site, threeControlNodes)
	require.Equal(t, "coredns-dnsfloor", budgets(t, site))

	// With none healthy the budget is broken, which is when the default policy would refuse.
	pods := site.Client.CoreV1().Pods(site.Namespace)
	list, err := pods.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, pod := range list.Items {
		unready := []byte(`{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
		_, err := pods.Patch(t.Context(), pod.Name, types.StrategicMergePatchType, unready, metav1.PatchOptions{}, "status")
		require.NoError(t, err)
	}
	awaitSize(t, site, harness.Size{Min: 3, Replicas: 3, Ready: 0})
	drain(t, site, "node1")
}

func drain(t *testing.T, site *harness.Site, host string) {
	t.Helper()
	assert.Contains(t, kubectl(t, site, "drain", site.NodeName(host), "--timeout=100s"), "drained")
}

func budgets(t *testing.T, site *harness.Site) string {
	t.Helper()
	return kubectl(t, site, "get", "poddisruptionbudgets", "--selector=app.kubernetes.io/name!=dnsfloor", "--output=jsonpath={.items[*].metadata.name}")
}

func evictions(t *testing.T, site *harness.Site, since time.Time) int {
	t.Helper()
	writes, err := site.Writes(since)
	require.NoError(t, err)
	return len(slices.DeleteFunc(writes, func(w harness.Request) bool { return w.Object.Subresource != "eviction" }))
}

// trials counts the replicas that were added to try a new pod.
func trials(t *testing.T, d *harness.Daemon) int {
	t.Helper()
	count, err := d.Metric(t.Context(), fmt.Sprintf("dnsfloor_actions_total{kind=%q}", plan.ReplicaAdded))
	require.NoError(t, err)
	return count
}

func podNames(t *testing.T, site *harness.Site) (names []string) {
	t.Helper()
	for _, pod := range readDNS(t, site).Pods {
		names = append(names, pod.Name)
	}
	return names
}

// awaitSpread waits until status shows that many ready pods on each host.
func awaitSpread(t *testing.T, d *harness.Daemon, want map[string]int) {
	t.Helper()
	harness.Eventually(t, func(context.Context) error {
		spread := map[string]int{}
		for _, pod := range harness.Get[api.Status](t, d, "status").Pods {
			if host, _, _ := strings.Cut(pod.Node, "."); pod.Ready {
				spread[host]++
			}
		}
		if !maps.Equal(spread, want) {
			return fmt.Errorf("the spread is %v, not %v", spread, want)
		}
		return nil
	})
}
