package e2e

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestTheAccountsLimitFollowsTheManifestAndTheCluster(t *testing.T) {
	t.Parallel()
	// Without their controller, hundreds of replicas cost nothing.
	site := harness.PrivateSite(t, harness.ControlPlaneOptions{OnlyControllers: []string{"serviceaccount-token"}})
	d := harness.TestDaemon(t, "a")
	addNodes(t, site, "node1")
	require.NoError(t, site.AddDNS(t.Context()))
	awaitCounts := func(want int32) {
		t.Helper()
		awaitSize(t, site, harness.Size{Min: want, Replicas: want})
	}
	limit := func() int {
		_, connection := connectionOf(t, d)
		return connection.MaxReplicas
	}

	deploy(t, d, site, "policy: {min: 60}", "--no-wait")
	assert.Equal(t, 100, limit())
	assertSoundAccount(t, d, site)

	// A cluster that has grown is told before the limit is met.
	for i := range 10 {
		addNodes(t, site, fmt.Sprint("more", i))
	}
	assert.Contains(t, awaitFinding(t, d, finding.AccountOutdated).Message, "the floor is 60")
	d.OK(t, "connect", "--kubeconfig", site.Kubeconfig)
	assert.Equal(t, 110, limit())
	assertSoundAccount(t, d, site)

	// Without a kubeconfig the floor rises as far as it may, and is held there.
	assert.Contains(t, deployConnected(t, d, site, "policy: {min: 150}", "--no-wait").Stderr, "the floor should be 150")
	awaitCounts(110)
	harness.Eventually(t, func(ctx context.Context) error { return setMin(ctx, site, "installer", 1) })
	awaitCounts(110)
	d.OK(t, "connect", "--kubeconfig", site.Kubeconfig)
	awaitCounts(150)

	// With one, deploy raises the limit itself.
	deploy(t, d, site, "policy: {min: 200, max: 300}", "--no-wait")
	awaitCounts(200)
	assert.Equal(t, 300, limit())
	assertSoundAccount(t, d, site)
}
