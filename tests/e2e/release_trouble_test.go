package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestReleaseSucceedsWhenTheDeploymentIsGone(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t), harness.TestDaemon(t, "a")
	deploy(t, d, site, "policy: {min: 3}")
	kubectl(t, site, "delete", "deployment", harness.DNSName)
	assert.Contains(t, awaitFinding(t, d, finding.TargetMissing).Remedy, "dnsfloor release")

	d.OK(t, "release", "--restore", "--timeout", "10s")
	assert.False(t, harness.Get[api.Status](t, d, "status").Managed)
	assert.Empty(t, kubectl(t, site, "get", "pdb", "-o", "name"))
	assert.NotContains(t, kubectl(t, site, "get", "hpa", "-o", "yaml"), intent.AnnotationPrefix)
}

func TestReleaseDoesNotWaitForPodsThatWereNeverReady(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t, harness.NeverReady), harness.TestDaemon(t, "a")
	for _, release := range [][]string{{"release"}, {"release", "--restore", "--allow-shrink"}} {
		deploy(t, d, site, "policy: {min: 3}", "--no-wait")
		assert.Contains(t, d.OK(t, append(release, "--timeout", "10s")...).Stderr, "not all were ready before")
	}
}
