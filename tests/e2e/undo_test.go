package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Kubernetes copies a Deployment's annotations to its ReplicaSet, and an undo copies them back.
func TestARolloutUndoBringsBackNeitherAPauseNorAnOldMemory(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t, harness.WithoutHPA), harness.TestDaemon(t, "a")
	const target = "deployment/" + harness.DNSName
	deploy(t, d, site, "policy: {min: 2}")
	for _, command := range []string{"pause", "resume"} {
		d.OK(t, command)
		kubectl(t, site, "rollout", "status", target)
	}
	kubectl(t, site, "rollout", "restart", target)
	kubectl(t, site, "rollout", "status", target)
	deploy(t, d, site, "policy: {min: 4}")

	kubectl(t, site, "rollout", "undo", target)
	kubectl(t, site, "rollout", "status", target)
	deploy(t, d, site, "policy: {min: 3}")
	assert.Equal(t, 3, harness.Get[api.Status](t, d, "status").Replicas, "the 4 replicas were dnsfloor's to lower")

	d.OK(t, "release")
	assert.NotContains(t, kubectl(t, site, "get", target, "-o", "yaml"), intent.AnnotationPrefix)
}
