package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const memberPods = "app.kubernetes.io/component=member"

// awaitMembersOn waits until all three members run, on that many Nodes.
func awaitMembersOn(t *testing.T, release *harness.Release, want int) {
	t.Helper()
	harness.Eventually(t, func(context.Context) error {
		nodes := strings.Fields(kubectl(t, release.Site, "get", "pods", "--selector="+memberPods, "--output=jsonpath={..nodeName}"))
		if slices.Sort(nodes); len(nodes) != 3 || len(slices.Compact(nodes)) != want {
			return fmt.Errorf("the members are on %v", nodes)
		}
		return nil
	})
	require.NoError(t, release.StartPods(t.Context()))
}

func awaitLogged(t *testing.T, release *harness.Release, text string) {
	t.Helper()
	harness.Eventually(t, func(context.Context) error {
		for _, pod := range release.Pods {
			if log, err := pod.Log(); err != nil || strings.Contains(log, text) {
				return err
			}
		}
		return errors.New("no pod has logged: " + text)
	})
}

func nodesOf(t *testing.T, site *harness.Site) []corev1.Node {
	t.Helper()
	nodes, err := site.Client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{LabelSelector: site.NodeLabels.String()})
	require.NoError(t, err)
	return nodes.Items
}

// fillNode takes a share of a Node's processors and memory.
func fillNode(t *testing.T, site *harness.Site, node corev1.Node, percent int64) {
	t.Helper()
	requests := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(node.Status.Allocatable.Cpu().MilliValue()*percent/100, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(node.Status.Allocatable.Memory().Value()*percent/100, resource.BinarySI),
	}
	_, err := site.Client.CoreV1().Pods(site.Namespace).Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "load-"},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Name: "load", Image: "load", Resources: corev1.ResourceRequirements{Requests: requests}}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
}

// drainMembers stops the processes first, so that none moves its pod meanwhile.
func drainMembers(t *testing.T, release *harness.Release, node string) {
	t.Helper()
	for _, pod := range release.Pods {
		require.NoError(t, pod.Stop(t.Context()))
	}
	release.Pods = nil
	kubectl(t, release.Site, "drain", node, "--pod-selector="+memberPods, "--timeout="+harness.Patience.String())
}

func TestTheOnlyNodeDrainsAndHelmStillWorks(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	release := newRelease(t, site, "dnsfloor")
	_, err := release.Helm(t.Context(), "install", "")
	require.NoError(t, err)
	kubectl(t, site, "rollout", "status", "deployment/dnsfloor", "--timeout="+harness.Patience.String())
	drainMembers(t, release, nodesOf(t, site)[0].Name)

	_, err = helmOn(t, release, "upgrade", "--reuse-values", "--set=podDisruptionBudget=true", "--timeout="+harness.Patience.String())
	require.NoError(t, err)
	kubectl(t, site, "get", "poddisruptionbudget", release.Name)
	assert.Empty(t, kubectl(t, site, "get", "pods", "--selector="+memberPods, "--output=jsonpath={..nodeName}"), "a member must respect a cordon")
	require.NoError(t, release.Uninstall(t.Context()))
}

func TestAFullNodeLeavesNoMemberPending(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	awaitSize(t, site, harness.Settled(1))
	addNodes(t, site, "node2", "node3")
	nodes := nodesOf(t, site)
	busy, full := nodes[1], nodes[2]
	fillNode(t, site, busy, 80)
	fillNode(t, site, full, 100)

	t.Log("The members spread to a busy Node, though no Node has a zone.")
	kubectl(t, site, "label", "nodes", "--selector="+site.NodeLabels.String(), corev1.LabelTopologyZone+"-")
	kubectl(t, site, "taint", "node", full.Name, "example.com/repair:NoSchedule")
	release := installRelease(t, site, "")
	awaitMembersOn(t, release, 2)

	t.Log("One that moves for the sake of the full Node runs again.")
	awaitLogged(t, release, "shares its Node")
	kubectl(t, site, "taint", "node", full.Name, "example.com/repair-")
	awaitLogged(t, release, "this pod moves, since")
	awaitMembersOn(t, release, 2)

	drainMembers(t, release, busy.Name)
	awaitMembersOn(t, release, 1)
}

func TestTheMembersSpreadOverZones(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	addNodes(t, site, "node2", "node3")
	nodes := nodesOf(t, site)
	for i, zone := range []string{"a", "a", "b"} {
		kubectl(t, site, "label", "node", nodes[i].Name, "--overwrite", corev1.LabelTopologyZone+"="+zone)
	}
	fillNode(t, site, nodes[2], 50)
	installRelease(t, site, "", "--set=replicas=2")
	assert.Contains(t, kubectl(t, site, "get", "pods", "--selector="+memberPods, "--output=jsonpath={..nodeName}"), nodes[2].Name)
}

func TestADrainTakesOnePodAtATimeAndTheySpreadAgain(t *testing.T) {
	t.Parallel()
	site, ctx := siteWithDNS(t), t.Context()
	addNodes(t, site, "node2", "node3")
	release := installRelease(t, site, "")
	awaitMembersOn(t, release, 3)

	t.Log("While one pod has no replacement, no other may go.")
	kubectl(t, site, "wait", "poddisruptionbudget/dnsfloor", "--for=jsonpath={.status.disruptionsAllowed}=1", "--timeout="+harness.Patience.String())
	kubectl(t, site, "cordon", "--selector="+site.NodeLabels.String())
	evict := func(pod *harness.Daemon) error {
		return site.Client.PolicyV1().Evictions(site.Namespace).Evict(ctx, &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Namespace: site.Namespace, Name: pod.Name}})
	}
	drained := kubectl(t, site, "get", "pod", release.Pods[0].Name, "--output=jsonpath={.spec.nodeName}")
	require.NoError(t, evict(release.Pods[0]))
	assert.True(t, apierrors.IsTooManyRequests(evict(release.Pods[1])))

	t.Log("Its replacement shares a Node until the drained one is back.")
	kubectl(t, site, "taint", "node", drained, "example.com/repair:NoSchedule")
	kubectl(t, site, "uncordon", "--selector="+site.NodeLabels.String())
	awaitMembersOn(t, release, 2)
	awaitLogged(t, release, "shares its Node")
	kubectl(t, site, "taint", "node", drained, "example.com/repair-")
	awaitMembersOn(t, release, 3)
}
