package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestHelmStopsNoPodUnderTheMutatingPolicy(t *testing.T) {
	t.Parallel()
	options := harness.WithPods()
	options.MutatingPolicies = true
	plane := harness.PrivateSite(t, options).ControlPlane

	for shape, chart := range map[string]struct {
		values []string
		size   harness.Size
	}{
		"replicas":            {nil, eightPods},
		"an HPA":              {[]string{"hpa.enabled=true"}, harness.Settled(8)},
		"replicas and an HPA": {[]string{"hpa.enabled=true", "alwaysNameReplicas=true"}, harness.Settled(8)},
	} {
		for name, way := range map[string][]string{"server-side": serverSide, "client-side": clientSide, "forced": forced} {
			t.Run(shape+", "+name, func(t *testing.T) {
				t.Parallel()
				site, err := plane.NewSite(t.Context())
				require.NoError(t, err)
				release := installChart(t, site, way, append(chart.values, "autoscaler.enabled=false")...)
				d := harness.TestDaemon(t, "a")
				assert.Empty(t, installerResets(t, d, site, floorOfEight))

				// The second meets what the first has left.
				release.keepsPods(t, chart.size)
				release.keepsPods(t, chart.size)
			})
		}
	}
}
