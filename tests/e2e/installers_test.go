package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// These tests follow the manual's recipes for a Kubernetes without MutatingAdmissionPolicy.

const floorOfEight = "policy: {min: 8}"

var eightPods = harness.Size{Replicas: 8, Ready: 8}

func TestMigratingFromAChartsAutoscalerStopsNoPod(t *testing.T) {
	t.Parallel()
	for name, way := range map[string][]string{"server-side": serverSide, "client-side": clientSide} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := shared.Site(t), harness.TestDaemon(t, "a")
			release := installChart(t, site, way, "autoscaler.enabled=true")
			kubectl(t, site, "scale", "deployment", harness.DNSName, "--replicas=8") // As the autoscaler would.

			assertKeepsPods(t, site, eightPods, func() error {
				deploy(t, d, site, floorOfEight, "--take-over")
				kubectl(t, site, "scale", "deployment", "from-the-chart-autoscaler", "--replicas=0")
				return nil
			})
			release.keepsPods(t, eightPods)
			assert.Equal(t, "0", kubectl(t, site, "get", "deployment", "from-the-chart-autoscaler", "-o", "jsonpath={.spec.replicas}"))

			release.keepsPods(t, eightPods, "hpa.enabled=true")
			assert.Equal(t, "deployment.apps/coredns\n", kubectl(t, site, "get", "deployments,hpa", "-o", "name"))

			assert.Empty(t, installerResets(t, d, site, "policy: {min: 9}"))
			release.keepsPods(t, harness.Size{Replicas: 9, Ready: 9})
			deploy(t, d, site, floorOfEight)

			lowest, _ := disturb(t, site, eightPods, func() error { return release.upgrade(t, "hpa.enabled=false", "autoscaler.enabled=false") })
			assert.EqualValues(t, 1, lowest, "the manual warns against switching the autoscaler off")
		})
	}
}

func TestAChartThatNamesTheReplicasStopsNoPodOnceItIsTold(t *testing.T) {
	t.Parallel()
	for name, way := range map[string][]string{"server-side": serverSide, "client-side": clientSide, "forced": forced} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := shared.Site(t), harness.TestDaemon(t, "a")
			release := installChart(t, site, way, "autoscaler.enabled=false")
			printed := deploy(t, d, site, floorOfEight).Stderr
			assert.Contains(t, printed, "helm set the replicas of Deployment coredns to 1, below the floor of 8")
			assert.Contains(t, printed, "set the replicas to 8; CoreDNS's and RKE2's charts call that replicaCount")

			release.keepsPods(t, eightPods, "replicaCount=8")
			release.keepsPods(t, eightPods)
			assert.Empty(t, installerResets(t, d, site, floorOfEight))

			shareReplicas(t, site)
			release.way = serverSide
			release.keepsPods(t, eightPods, "autoscaler.enabled=true", "hpa.enabled=true")
			assert.Empty(t, installerResets(t, d, site, "policy: {min: 9}"))
			release.keepsPods(t, harness.Size{Replicas: 9, Ready: 9})
		})
	}
}

func TestAClientSideUpgradeResetsReplicasThatTheChartStopsNaming(t *testing.T) {
	t.Parallel()
	site, d := shared.Site(t), harness.TestDaemon(t, "a")
	release := installChart(t, site, clientSide, "autoscaler.enabled=false", "replicaCount=8")
	deploy(t, d, site, floorOfEight)
	shareReplicas(t, site)
	lowest, _ := disturb(t, site, eightPods, func() error { return release.upgrade(t, "autoscaler.enabled=true", "hpa.enabled=true") })
	assert.EqualValues(t, 1, lowest, "so the manual asks for a server-side one")
}

func TestAChartsHPAStopsNoPodOnceItIsTold(t *testing.T) {
	t.Parallel()
	site, d := shared.Site(t), harness.TestDaemon(t, "a")
	release := installChart(t, site, serverSide, "autoscaler.enabled=false", "hpa.enabled=true")
	remedies := installerResets(t, d, site, floorOfEight)
	require.Len(t, remedies, 1)
	assert.Contains(t, remedies[0], "hpa.minReplicas")
	release.keepsPods(t, harness.Settled(8), "hpa.minReplicas=8", "hpa.maxReplicas=16")
	assert.Empty(t, installerResets(t, d, site, floorOfEight))
}

// Flux applies on the server, and takes the fields that others own.
func TestTakingTheReplicasOutOfGit(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		shares bool
		lowest int32
	}{
		"as the manual says":     {true, 3},
		"without its first step": {false, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := shared.Site(t), harness.TestDaemon(t, "a")
			addNodes(t, site, "node1")
			reconcile := func(replicas string) error {
				return applyAs(t, site, "kustomize-controller", fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: coredns, namespace: %[1]s, labels: {k8s-app: coredns}}
spec:
  %[2]s
  selector: {matchLabels: {k8s-app: coredns}}
  template:
    metadata: {labels: {k8s-app: coredns}}
    spec: {nodeSelector: {site: %[1]s}, containers: [{name: coredns, image: coredns}]}`, site.Namespace, replicas), "--force-conflicts")
			}
			require.NoError(t, reconcile("replicas: 3"))
			deploy(t, d, site, "policy: {min: 3}")

			if tc.shares {
				shareReplicas(t, site)
			}
			lowest, _ := disturb(t, site, harness.Size{Replicas: 3, Ready: 3}, func() error { return reconcile("") })
			assert.Equal(t, tc.lowest, lowest)
		})
	}
}
