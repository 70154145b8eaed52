package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// siteWithDNS returns a site on the shared control plane with one Node, node1,
// and DNS. On one Node, only the control nodes raise the default floor above 1.
func siteWithDNS(t *testing.T, options ...harness.DNSOption) *harness.Site {
	t.Helper()
	site := shared.Site(t)
	addNodes(t, site, "node1")
	require.NoError(t, site.AddDNS(t.Context(), options...))
	return site
}

func addNodes(t *testing.T, site *harness.Site, hosts ...string) {
	t.Helper()
	for _, host := range hosts {
		require.NoError(t, site.AddNode(t.Context(), host))
	}
}

// deploy runs a deploy of the manifest, confined to the site, that must succeed.
func deploy(t *testing.T, d *harness.Daemon, site *harness.Site, manifest string, flags ...string) harness.Result {
	t.Helper()
	return deployExits(t, 0, d, site, manifest, flags...)
}

func deployExits(t *testing.T, code int, d *harness.Daemon, site *harness.Site, manifest string, flags ...string) harness.Result {
	t.Helper()
	command, err := d.Deploy(site, manifest, flags...)
	require.NoError(t, err)
	return d.Exits(t, code, command)
}

// kubectl runs a kubectl command that must succeed, and returns what it prints.
func kubectl(t *testing.T, site *harness.Site, args ...string) string {
	t.Helper()
	result, err := site.Run(t.Context(), "kubectl", "", args...)
	require.NoError(t, err)
	return result.Stdout
}

func readDNS(t *testing.T, site *harness.Site) harness.DNS {
	t.Helper()
	dns, err := site.DNS(t.Context())
	require.NoError(t, err)
	return dns
}

func awaitSize(t *testing.T, site *harness.Site, want harness.Size) {
	t.Helper()
	require.NoError(t, site.AwaitSize(t.Context(), want))
}

// assertNoWrites checks that neither the CLI nor a daemon wrote to Kubernetes.
func assertNoWrites(t *testing.T, site *harness.Site, since time.Time) {
	t.Helper()
	writes, err := site.Writes(since)
	require.NoError(t, err)
	for _, write := range writes {
		assert.Fail(t, "unexpected write", "%s\n%s", write, write.Body)
	}
}
