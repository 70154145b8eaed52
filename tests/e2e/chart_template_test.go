package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestWhatHelmTemplatePrintsIsAWholeRelease(t *testing.T) {
	t.Parallel()
	site, ctx := siteWithDNS(t), t.Context()
	awaitSize(t, site, harness.Settled(1))
	release := newRelease(t, site, "dnsfloor")
	apply := func(flags ...string) (printed string) {
		first, err := release.Helm(ctx, "template", "policy: {min: 2}", append(flags, onePod)...)
		require.NoError(t, err)
		second, err := release.Helm(ctx, "template", "policy: {min: 2}", append(flags, onePod)...)
		require.NoError(t, err)
		require.Equal(t, first.Stdout, second.Stdout)
		_, err = site.Run(ctx, "kubectl", first.Stdout, "apply", "--filename=-", "--namespace=", "--validate=false")
		require.NoError(t, err)
		require.NoError(t, release.StartPods(ctx))
		return first.Stdout
	}

	t.Log("A wrong selector is named, and nothing is changed.")
	assert.NotContains(t, apply("--set=selector.app=dns"), "helm.sh/hook", "a tool that knows no hooks would run this one")
	assert.Contains(t, awaitFinding(t, release.Pods[0], finding.ManifestRefused).Message, "selects k8s-app=kube-dns, and the chart was told app=dns")
	assert.Equal(t, int32(1), readDNS(t, site).Size().Min)

	t.Log("With a cluster to ask, helm prints the hook, which does nothing when kubectl applies it.")
	apply("--dry-run=server", "--take-ownership")
	awaitSize(t, site, harness.Settled(2))
	hook, err := release.RunHook(ctx)
	require.NoError(t, err)
	assert.Contains(t, hook.Stdout, "not run by an uninstall")
	assert.True(t, awaitStatus(t, release.Pods[0], holdsFloor(2)).Managed)

	t.Log("Where no hook runs, the command does its work.")
	release.Pods[0].OK(t, "uninstall")
	awaitMessage(t, release.Pods[0], finding.NotManaged, "being uninstalled")
	assert.Empty(t, kubectl(t, site, "get", "poddisruptionbudgets", "--output=name"))
}

func TestTheChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	sandbox := harness.TestSandbox(t)
	helm, err := harness.Tool(t.Context(), "helm")
	require.NoError(t, err)
	chart, err := harness.Chart()
	require.NoError(t, err)
	for value, says := range map[string]string{
		"image=":                             "make image",
		"replica=2":                          "replica",
		"allowShrinkTo=true":                 "allowShrinkTo",
		`selector.app=a"b`:                   "selector",
		"manifest=[":                         "cannot read the value manifest",
		"manifest.dns=coredns":               "dns must be a mapping",
		"manifest.dns.namespace=other":       "install the release in the DNS Deployment's namespace",
		`manifest.dns.deployment=a" || true`: "manifest.dns.deployment must be a name",
		"manifest.dns.deployment=dnsfloor":   "choose another",
	} {
		result, err := sandbox.Exec(t.Context(), helm, harness.Command{Args: []string{"template", "dnsfloor", chart, "--set=image=any", "--set", value}})
		require.NoError(t, err)
		assert.Equal(t, 1, result.Code, value)
		assert.Contains(t, result.Stderr, says, value)
	}
}
