package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// inOneZone has a pod on each of three Nodes of zone a, after which zones b and c join.
func inOneZone(t *testing.T, spread harness.DNSOption) (*harness.Site, *harness.Daemon) {
	t.Helper()
	site := shared.Site(t)
	for _, host := range []string{"a1", "a2", "a3"} {
		require.NoError(t, site.AddNode(t.Context(), host, inZone("a")))
	}
	require.NoError(t, site.AddDNS(t.Context(), spread))
	d := daemonWithMetrics(t, "seed")
	deploy(t, d, site, threeControlNodes)
	awaitSpread(t, d, map[string]int{"a1": 1, "a2": 1, "a3": 1})
	for _, zone := range []string{"b", "c"} {
		require.NoError(t, site.AddNode(t.Context(), zone+"1", inZone(zone)))
	}
	return site, d
}

func TestPodsSpreadOverZonesThatJoin(t *testing.T) {
	t.Parallel()
	for name, spread := range map[string]harness.DNSOption{"no spread": noSpread, "kubeadm": asKubeadm, "Canonical Kubernetes": asCanonical} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, d := inOneZone(t, spread)
			awaitSpread(t, d, map[string]int{"a3": 1, "b1": 1, "c1": 1})
		})
	}
}

func TestPodsThatSpreadOverHostsAloneStayInTheirZone(t *testing.T) {
	t.Parallel()
	since := time.Now()
	site, d := inOneZone(t, softSpread)
	awaitSettledPlan(t, d, site)
	assert.Zero(t, evictions(t, site, since))
	assert.Contains(t, awaitFinding(t, d, finding.SingleZone).Remedy, "topology spread constraint")
}
