package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Without a delay, the loop lowers at once whatever it is allowed to.
const everySecondNode = "policy: {nodes: {per-replica: 2}, shrink-delay: 0s}"

func TestTheFirstDeployKeepsReplicasSetByHand(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t, harness.WithoutHPA, harness.WithReplicas(20)), harness.TestDaemon(t, "a")
	addNodes(t, site, "node2")
	twenty := harness.Size{Replicas: 20, Ready: 20}

	assert.Contains(t, deploy(t, d, site, "{}", "--dry-run").Stdout, "--allow-shrink")
	assert.Contains(t, deploy(t, d, site, "{}").Stderr, "--allow-shrink")
	assert.Equal(t, twenty, readDNS(t, site).Size())

	d.OK(t, "release")
	assert.Contains(t, d.OK(t, "resize").Stderr, "--allow-shrink")
	deploy(t, d, site, "policy: {min: 22}")
	deploy(t, d, site, "{}")
	assert.Equal(t, twenty, readDNS(t, site).Size(), "the floor has passed the count, and falls no further than to it")

	d.OK(t, "resize", "--allow-shrink")
	assert.Equal(t, harness.Size{Replicas: 2, Ready: 2}, readDNS(t, site).Size())
}

func TestNothingIsLoweredDuringAStalledRollout(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t, harness.WithoutHPA, func(dns *harness.DNS) {
		dns.Deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt(1))}
	})
	addNodes(t, site, "node2")
	d := harness.TestDaemon(t, "a")
	deploy(t, d, site, "policy: {shrink-delay: 0s}")

	kubectl(t, site, "patch", "deployment", harness.DNSName, "--patch", `{"spec": {"template": {"spec": {"nodeSelector": {"pool": "mian"}}}}}`)
	assert.Contains(t, awaitFinding(t, d, finding.ShrinkHeld).Message, "rollout")
	assert.Contains(t, d.OK(t, "resize", "--no-wait").Stderr, "--allow-shrink")
	assert.Contains(t, d.Fails(t, "release", "--restore").Stderr, "rollout")
	awaitSize(t, site, harness.Size{Replicas: 2, Ready: 1})
	assertNeverLowered(t, d)

	kubectl(t, site, "rollout", "undo", "deployment", harness.DNSName)
	awaitSize(t, site, harness.Size{Replicas: 2, Ready: 2})
}

func TestSlipsAndOutagesLowerNothing(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t, harness.WithoutHPA), harness.TestDaemon(t, "a")
	addAlike(t, site, 40, "worker")
	deploy(t, d, site, everySecondNode)
	stored := d.OK(t, "manifest", "show").Stdout

	mistyped := harness.Command{
		Args:  []string{"deploy", "--manifest", "-"},
		Stdin: "{dns: {namespace: " + site.Namespace + "}, policy: {nodes: {per-replica: 2}, node-selector: pool=mian}}",
	}
	assert.Contains(t, d.Exits(t, 1, mistyped).Stderr, `node-selector "pool=mian" matches none`)
	assert.Contains(t, deployExits(t, 1, d, site, "{}").Stderr, "from 21 to 3")
	assert.Equal(t, stored, d.OK(t, "manifest", "show").Stdout)

	setWorkers := func(ready corev1.ConditionStatus, since time.Time) {
		for i := range 40 {
			require.NoError(t, site.SetNodeReady(t.Context(), fmt.Sprint("worker", i), ready, since))
		}
	}
	setWorkers(corev1.ConditionUnknown, time.Now())
	setWorkers(corev1.ConditionUnknown, time.Now().Add(-16*time.Minute))
	assert.Equal(t, 1, harness.Get[api.Outcome](t, d, "resize").Floor)
	assert.Contains(t, awaitFinding(t, d, finding.ShrinkHeld).Message, "40 of 41 Nodes are NotReady")
	assert.EqualValues(t, 21, readDNS(t, site).Size().Replicas)
	assertNeverLowered(t, d)
}

func TestARiseNeverPreemptsTheApplications(t *testing.T) {
	t.Parallel()
	site, d := shared.Site(t), harness.TestDaemon(t, "a")
	addAlike(t, site, 3, "small", harness.WithCPU("1"))
	require.NoError(t, site.AddDNS(t.Context(), harness.WithoutHPA, func(dns *harness.DNS) {
		dns.Deployment.Spec.Template.Spec.PriorityClassName = "system-cluster-critical"
	}))
	kubectl(t, site, "create", "deployment", "app", "--image=app", "--replicas=0")
	kubectl(t, site, "set", "resources", "deployment", "app", "--requests=cpu=250m")
	kubectl(t, site, "patch", "deployment", "app", "--patch",
		fmt.Sprintf(`{"spec": {"replicas": 3, "template": {"spec": {"nodeSelector": {"site": %q}}}}}`, site.NodeLabels["site"]))
	kubectl(t, site, "rollout", "status", "deployment", "app")
	applications := func() string {
		return kubectl(t, site, "get", "pods", "--selector=app=app", "--output=jsonpath={.items[*].metadata.uid}")
	}
	before := applications()

	assert.Contains(t, deploy(t, d, site, "policy: {nodes: {per-replica: 0.0625}}").Stderr, "asks for 48 replicas")
	awaitFinding(t, d, finding.FloorCapped)
	assert.Equal(t, harness.Size{Replicas: 7, Ready: 7}, readDNS(t, site).Size())
	assert.Equal(t, before, applications())
	assert.Equal(t, "ceiling", harness.Get[api.Explanation](t, d, "explain").Winner)
}

// This has kube-system and the control-plane labels to itself.
func TestMembersComeAndGoOnALabelledControlPlane(t *testing.T) {
	t.Parallel()
	site := harness.PrivateSite(t, harness.WithPods())
	addAlike(t, site, 3, "cp", harness.ControlPlaneNode)
	require.NoError(t, site.AddDNS(t.Context()))
	sunbeam, err := os.ReadFile("../../docs/examples/sunbeam.yaml")
	require.NoError(t, err)
	first := harness.TestDaemon(t, "cp0")
	deploy(t, first, site, string(sunbeam))

	require.NoError(t, newMachine(t, first, "cp1").Join(t.Context(), first))
	assert.Equal(t, 3, harness.Get[api.Outcome](t, first, "resize").Floor)
	assert.Equal(t, []string{"cp0", "cp1", "cp2"}, recordedControlNodes(t, first))
	deploy(t, first, site, "{}")
	assertNeverLowered(t, first)

	t.Log("two machines die, and their Nodes linger")
	for _, host := range []string{"cp1", "cp2"} {
		require.NoError(t, site.SetNodeReady(t.Context(), host, corev1.ConditionUnknown, time.Now()))
	}
	first.OK(t, "cluster", "remove", "cp1")
	first.OK(t, "node", "remove", "cp2")
	harness.Eventually(t, func(ctx context.Context) error {
		first.OK(t, "resize")
		return hasMin(ctx, site, 1)
	})
	assert.Equal(t, harness.Settled(1), readDNS(t, site).Size())
}

func assertNeverLowered(t *testing.T, d *harness.Daemon) {
	t.Helper()
	history := harness.Get[[]api.HistoryEntry](t, d, "history")
	var from, to int
	assert.Empty(t, slices.DeleteFunc(history, func(e api.HistoryEntry) bool {
		_, err := fmt.Sscan(e.From+" "+e.To, &from, &to)
		return err != nil || to >= from || e.What == "floor"
	}))
}
