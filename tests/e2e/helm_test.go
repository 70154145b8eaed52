package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Helm 4 applies on the server, and fails on a field that another manager has changed.
func TestHelmUpgradesAfterOurWrites(t *testing.T) {
	t.Parallel()
	chart, err := filepath.Abs("testdata/chart")
	require.NoError(t, err)
	for name, tc := range map[string]struct {
		hpa    bool
		size   harness.Size
		byHand []string
	}{
		"with an HPA": {true, harness.Settled(3), []string{"patch", "hpa", "from-the-chart", "--patch", `{"spec":{"minReplicas":2}}`}},
		"without one": {false, harness.Size{Replicas: 3, Ready: 3}, []string{"scale", "deployment", harness.DNSName, "--replicas=2"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := shared.Site(t), harness.TestDaemon(t, "a")
			addNodes(t, site, "node1")
			upgrade := func(tag int) error {
				values := fmt.Sprintf("hpa.enabled=%t,image.tag=%d,nodeSelector.%s", tc.hpa, tag, site.NodeLabels)
				_, err := site.Run(t.Context(), "helm", "", "upgrade", "--install", "dns", chart, "--set", values)
				return err
			}
			require.NoError(t, upgrade(1))

			deploy(t, d, site, "policy: {min: 3}")
			require.NoError(t, upgrade(2), "after a command's write")
			awaitSize(t, site, tc.size)

			harness.Eventually(t, func(ctx context.Context) error {
				managers, err := site.Run(ctx, "kubectl", "", "get", "deployments,hpa", "-o", "jsonpath={..manager}")
				if err == nil && (strings.Contains(managers.Stdout, "dnsfloor") || !strings.Contains(managers.Stdout, "helm")) {
					return fmt.Errorf("the fields' managers are %s", managers.Stdout)
				}
				return err
			})
			require.NoError(t, upgrade(3), "after the daemon's repair")
			awaitSize(t, site, tc.size)
			assert.Equal(t, "coredns:3", readDNS(t, site).Deployment.Spec.Template.Spec.Containers[0].Image)

			d.OK(t, "release")
			require.NoError(t, upgrade(4), "after a release")

			kubectl(t, site, tc.byHand...)
			assert.ErrorContains(t, upgrade(5), "conflict", "this Helm must mind other writers, or the test proves nothing")
		})
	}
}

// A forced upgrade reads each object's version and then replaces it, so it fails if a repair comes in between.
func TestRepairsFailNoForcedUpgrade(t *testing.T) {
	t.Parallel()
	site, d := shared.Site(t), harness.TestDaemon(t, "a")
	release := installChart(t, site, forced, "hpa.enabled=true", "alwaysNameReplicas=true")
	deploy(t, d, site, "policy: {min: 3}")
	for i := range 10 {
		settledDNS(t, site, harness.Settled(3))
		assert.NoError(t, release.upgrade(t), "upgrade %d", i+1)
		deploy(t, d, site, "policy: {min: 3}") // This cuts short the wait between repairs.
	}
}
