package e2e

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// revoke takes verbs on a resource out of the account's Role in the site, or all verbs if none is named.
func revoke(t *testing.T, site *harness.Site, resource string, verbs ...string) {
	t.Helper()
	roles := site.Client.RbacV1().Roles(site.Namespace)
	list, err := roles.List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Len(t, list.Items, 1)
	role := &list.Items[0]
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, resource) {
			role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(verb string) bool { return len(verbs) == 0 || slices.Contains(verbs, verb) })
		}
	}
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Verbs) == 0 })
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
}

func TestEveryMemberSaysThatTheRoleIsGone(t *testing.T) {
	t.Parallel()
	site, members := siteWithDNS(t), harness.TestCluster(t, "a", "b")
	deploy(t, members[0], site, "{}")
	actingAmong(t, members)

	kubectl(t, site, "delete", "roles", "--all")
	for _, d := range members {
		awaitMessage(t, d, finding.NoActingMember, "is forbidden")
	}
	for _, d := range members {
		assertLoggedOnce(t, d, "cannot take the Lease")
	}
	members[0].OK(t, "connect", "--kubeconfig", site.Kubeconfig)
	actingAmong(t, members)
}

func TestWithoutTheLeaseTheFloorIsHeldAndNeverLowered(t *testing.T) {
	t.Parallel()
	site, members := siteWithDNS(t), harness.TestCluster(t, "a", "b")
	deploy(t, members[0], site, "policy: {nodes: {per-replica: 1}, cores: off, shrink-delay: 1s}")
	revoke(t, site, "leases")
	for _, d := range members {
		awaitMessage(t, d, finding.NoActingMember, "is forbidden")
	}

	requireRepair(t, site)
	addNodes(t, site, "node2", "node3", "node4")
	awaitSize(t, site, harness.Settled(4))

	require.NoError(t, site.Client.CoreV1().Nodes().Delete(t.Context(), site.NodeName("node4"), metav1.DeleteOptions{}))
	awaitMessage(t, members[0], finding.ShrinkPending, "from 4 to 3")
	awaitRetries(t, site, 6)
	assert.NoError(t, hasMin(t.Context(), site, 4), "the delay has passed several times over")
}

// awaitRetries waits for as many more refused requests for the Lease, which come once a second from each member.
func awaitRetries(t *testing.T, site *harness.Site, count int) {
	t.Helper()
	since := time.Now()
	harness.Eventually(t, func(context.Context) error {
		requests, err := site.Requests(since, "system:serviceaccount:"+site.Namespace+":*")
		if len(slices.DeleteFunc(requests, func(r harness.Request) bool { return r.Verb != "get" || r.Object.Resource != "leases" })) < count {
			return errors.Join(err, errors.New("too few requests for the Lease"))
		}
		return nil
	})
}

func TestAForbiddenWatchStopsOnlyWhatDependsOnIt(t *testing.T) {
	t.Parallel()
	for resource, lacked := range map[string]plan.Access{"pods": plan.WatchPods, "poddisruptionbudgets": plan.WatchBudgets} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			site, d := siteWithDNS(t), harness.TestDaemon(t, "a")
			deploy(t, d, site, "policy: {min: 3}")
			revoke(t, site, resource, "get", "list", "watch")
			restartAll(t, d)
			status := awaitMessage(t, d, finding.AccountOutdated, string(lacked))
			assert.False(t, status.AtRisk, "%v", status.Findings)
			assert.Equal(t, lacked != plan.WatchPods, status.Observed)
			began := time.Now()

			requireRepair(t, site)
			deploy(t, d, site, "policy: {min: 4}")
			assert.Contains(t, deploy(t, d, site, "policy: {min: 3}").Stderr, "DNS stays at 4")
			awaitSize(t, site, harness.Settled(4))
			writes, err := site.Writes(began)
			require.NoError(t, err)
			assert.False(t, slices.ContainsFunc(writes, func(r harness.Request) bool { return r.Object.Resource == "poddisruptionbudgets" }), "%v", writes)

			d.OK(t, "connect", "--kubeconfig", site.Kubeconfig)
			d.OK(t, "resize")
			awaitSize(t, site, harness.Settled(3))
		})
	}
}

// The Service might have internalTrafficPolicy: Local.
func TestNothingIsLoweredWhileTheServicesCannotBeSeen(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t), harness.TestDaemon(t, "a")
	deploy(t, d, site, "policy: {min: 4}")
	roles := site.Client.RbacV1().ClusterRoles()
	role, err := roles.Get(t.Context(), harness.Get[api.Server](t, d, "waitready").Connection.Account, metav1.GetOptions{})
	require.NoError(t, err)
	whole := role.DeepCopy().Rules
	role.Rules = withoutResource(role.Rules, "services")
	role, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
	restartAll(t, d)
	awaitMessage(t, d, finding.AccountOutdated, string(plan.WatchServices))

	assert.Contains(t, deploy(t, d, site, "policy: {min: 3, shrink-delay: 1s}").Stderr, "DNS stays at 4")
	awaitSize(t, site, harness.Settled(4))
	time.Sleep(15 * time.Second) // The plans that follow a change are over, so only the Services can cause the next.
	require.NoError(t, hasMin(t.Context(), site, 4))
	role.Rules = whole
	_, err = roles.Update(t.Context(), role, metav1.UpdateOptions{})
	require.NoError(t, err)
	awaitSize(t, site, harness.Settled(3))
}

func withoutResource(rules []rbacv1.PolicyRule, resource string) (kept []rbacv1.PolicyRule) {
	for _, rule := range rules {
		if rule.Resources = slices.DeleteFunc(rule.Resources, func(r string) bool { return r == resource }); len(rule.Resources)+len(rule.NonResourceURLs) > 0 {
			kept = append(kept, rule)
		}
	}
	return kept
}

func TestAnAutoscalerThatCannotBeSeenIsNotTakenToHaveStopped(t *testing.T) {
	t.Parallel()
	site, elsewhere, d := siteWithDNS(t), shared.Site(t), harness.TestDaemon(t, "a")
	addProportional(t, elsewhere, "--namespace="+site.Namespace, "--target=deployment/"+harness.DNSName)
	deploy(t, d, site, "policy: {min: 3}", "--take-over")
	kubectl(t, elsewhere, "scale", "deployment", proportionalName, "--replicas=0")
	awaitSize(t, site, harness.Settled(3))
	d.OK(t, "resize")

	kubectl(t, elsewhere, "delete", "roles", "--all")
	restartAll(t, d)
	awaitMessage(t, d, finding.AccountOutdated, string(plan.WatchAutoscalers))
	requireRepair(t, site)

	d.OK(t, "release")
	assert.Contains(t, d.Fails(t, "resize").Stderr, "cannot tell whether that has stopped")
}

func TestAForbiddenBudgetOrEventStopsNothingElse(t *testing.T) {
	t.Parallel()
	site, d := besideACordonedNode(t), harness.TestDaemon(t, "a")
	deploy(t, d, site, "policy: {max: 1}")
	revoke(t, site, "poddisruptionbudgets", "create", "patch", "delete")
	revoke(t, site, "events")

	assert.Contains(t, deploy(t, d, site, "policy: {min: 4}").Stderr, string(plan.WriteBudget))
	assert.Empty(t, kubectl(t, site, "get", "pdb", "-o", "name"))
	deploy(t, d, site, "policy: {min: 3}")
	awaitSize(t, site, harness.Settled(3))
	requireRepair(t, site)
	d.OK(t, "release")
	assert.NotContains(t, kubectl(t, site, "get", "deployments,hpa", "-o", "yaml"), intent.AnnotationPrefix)
}
