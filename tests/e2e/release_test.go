package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestReleaseHandsDNSBack(t *testing.T) {
	t.Parallel()
	// No metrics reach the HPA, so it would never shrink DNS by itself.
	site, d := siteWithDNS(t, harness.WithReplicas(2)), harness.TestDaemon(t, "a")
	assertReleased := func(size, maxReplicas int32) {
		t.Helper()
		awaitSize(t, site, harness.Settled(size))
		assert.Equal(t, maxReplicas, readDNS(t, site).HPA.Spec.MaxReplicas)
		assert.NotContains(t, kubectl(t, site, "get", "deployments,hpa", "-o", "yaml"), intent.AnnotationPrefix)
		assert.Empty(t, kubectl(t, site, "get", "pdb", "-o", "name"))
		assert.False(t, harness.Get[api.Status](t, d, "status").Managed)
	}

	deploy(t, d, site, "policy: {min: 12}")
	awaitSize(t, site, harness.Settled(12))
	deploy(t, d, site, "policy: {min: 6}")
	awaitSize(t, site, harness.Settled(6))

	start := time.Now()
	d.OK(t, "release", "--restore", "--dry-run")
	assertNoWrites(t, site, start)
	d.OK(t, "release", "--restore")
	assertReleased(2, 10)

	deploy(t, d, site, "policy: {min: 3}")
	d.OK(t, "release")
	assertReleased(3, 10)

	start = time.Now()
	d.OK(t, "release", "--restore")
	assertNoWrites(t, site, start)
}

// As when the Kubernetes that was managed is gone, and cannot be released.
func TestAForgottenTargetDoesNotBlockANewOne(t *testing.T) {
	t.Parallel()
	old, next := siteWithDNS(t), siteWithDNS(t)
	d := harness.TestDaemon(t, "seed")
	deploy(t, d, old, threeControlNodes)
	assert.Contains(t, deployExits(t, 1, d, next, "policy: {min: 2}").Stderr, "dnsfloor release")

	d.OK(t, "disconnect", "--forget")
	deploy(t, d, next, "policy: {min: 2}")
	assert.Equal(t, harness.Settled(2), readDNS(t, next).Size())
	assert.Equal(t, harness.Settled(3), readDNS(t, old).Size())
}
