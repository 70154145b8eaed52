package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/account"
	"github.com/dnsfloor/dnsfloor/internal/kube/link"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func connectionOf(t *testing.T, d *harness.Daemon) (cluster string, connection intent.Connection) {
	t.Helper()
	server := serverOf(t, d)
	require.NotNil(t, server.Connection)
	return server.Cluster, *server.Connection
}

// tokenOf returns a credential with the token that the daemon holds.
func tokenOf(t *testing.T, d *harness.Daemon, site *harness.Site) intent.Credential {
	t.Helper()
	_, connection := connectionOf(t, d)
	secret, err := site.Client.CoreV1().Secrets(site.Namespace).Get(t.Context(), connection.Secret, metav1.GetOptions{})
	require.NoError(t, err)
	return intent.Credential{Connection: connection, CA: secret.Data["ca.crt"], Token: string(secret.Data["token"])}
}

// accountClient is the daemon's kind of client, which counts its requests.
func accountClient(t *testing.T, site *harness.Site, credential intent.Credential, requests *int) *kubernetes.Clientset {
	t.Helper()
	config := rest.AnonymousClientConfig(site.Config)
	config.BearerToken = credential.Token
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			*requests++
			return next.RoundTrip(r)
		})
	})
	client, err := kubernetes.NewForConfig(config)
	require.NoError(t, err)
	return client
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func awaitRevoked(t *testing.T, credential intent.Credential) {
	t.Helper()
	revoked := clientWith(t, credential)
	harness.Eventually(t, func(ctx context.Context) error {
		if _, err := revoked.CoreV1().Nodes().List(ctx, metav1.ListOptions{Limit: 1}); !apierrors.IsUnauthorized(err) {
			return errors.Join(err, errors.New("the token is not refused"))
		}
		return nil
	})
}

// assertSoundAccount reviews the daemon's account as the daemon does, and checks that this is cheap.
func assertSoundAccount(t *testing.T, d *harness.Daemon, site *harness.Site) {
	t.Helper()
	cluster, connection := connectionOf(t, d)
	requests := 0
	client := accountClient(t, site, tokenOf(t, d, site), &requests)
	outdated, err := account.Outdated(t.Context(), client, cluster, connection)
	require.NoError(t, err)
	unconfined, err := account.Unconfined(t.Context(), client, connection.Target)
	require.NoError(t, err)
	assert.Empty(t, slices.Concat(outdated, unconfined))
	assert.LessOrEqual(t, requests, 12)
	for _, f := range harness.Get[api.Status](t, d, "status").Findings {
		assert.NotContains(t, []finding.Code{finding.AccountOutdated, finding.AccountUnconfined}, f.Code)
	}
}

func TestAnAccountOfTheFirstReleaseGoesOnWorking(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t), harness.TestSandbox(t).NewDaemon("a")
	released, err := harness.EarlierBinary(t.Context(), harness.FirstVersion)
	require.NoError(t, err)
	current, err := harness.Binary()
	require.NoError(t, err)
	d.Binary = released
	require.NoError(t, d.Start(t.Context()))
	deploy(t, d, site, "policy: {min: 3}")

	d.Binary = current
	restartAll(t, d)
	const review = "lacks part of"
	awaitMessage(t, d, finding.AccountOutdated, string(plan.WatchServices))
	findings := awaitMessage(t, d, finding.AccountOutdated, review).Findings
	lacks := findings[slices.IndexFunc(findings, func(f finding.Finding) bool { return strings.Contains(f.Message, review) })].Message
	assert.Contains(t, lacks, `: the right to get validatingadmissionpolicies`)
	assert.Contains(t, lacks, "this version's ValidatingAdmissionPolicy")
	assert.Contains(t, lacks, "watch services")
	awaitStatus(t, d, serving(3))
	requireRepair(t, site)
	deploy(t, d, site, "policy: {min: 4}")
	awaitSize(t, site, harness.Settled(4))

	d.OK(t, "connect", "--kubeconfig", site.Kubeconfig)
	assertSoundAccount(t, d, site)

	// A right that is lost, and a policy that an earlier version wrote, are told the same way.
	_, connection := connectionOf(t, d)
	rules := strings.Fields(kubectl(t, site, "get", "role", connection.Account, "--output=jsonpath={.rules[*].resources[0]}"))
	kubectl(t, site, "patch", "role", connection.Account, "--type=json", "--patch", fmt.Sprintf(`[{"op":"remove","path":"/rules/%d"}]`, slices.Index(rules, "events")))
	kubectl(t, site, "annotate", "--overwrite", "validatingadmissionpolicy", connection.Account, intent.AnnotationPrefix+"revision=0")
	kubectl(t, site, "annotate", "--overwrite", "validatingadmissionpolicybinding", connection.Account, intent.AnnotationPrefix+"revision=1000")
	restartAll(t, d)
	assert.Equal(t, `dnsfloor's account lacks part of what this version would give it: the right to create events in `+site.Namespace+"; and this version's ValidatingAdmissionPolicy",
		awaitFinding(t, d, finding.AccountOutdated).Message)
	assert.NoError(t, link.Prove(t.Context(), tokenOf(t, d, site)))
}

func TestAClusterThatGainsMutatingPoliciesIsNoticed(t *testing.T) {
	t.Parallel()
	options := harness.WithPods()
	options.Kubernetes = harness.MutatingPolicyVersion
	site, d := harness.PrivateSite(t, options), harness.TestDaemon(t, "a")
	addNodes(t, site, "node1")
	require.NoError(t, site.AddDNS(t.Context()))
	deploy(t, d, site, "policy: {min: 3}")
	assertSoundAccount(t, d, site)

	server := site.APIServers[0]
	server.Kill()
	server.AddFlags(harness.MutatingPolicyFlags()...)
	require.NoError(t, server.Start(t.Context()))
	restartAll(t, d) // The next review is minutes away.
	assert.Equal(t, `dnsfloor's account lacks part of what this version would give it: this version's MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding`,
		awaitFinding(t, d, finding.AccountOutdated).Message)

	d.OK(t, "connect", "--kubeconfig", site.Kubeconfig)
	assertSoundAccount(t, d, site)
	_, connection := connectionOf(t, d)
	assert.True(t, connection.MutatingPolicy)
}

func TestTheRightsGoWithTheirPolicy(t *testing.T) {
	t.Parallel()
	for kind, left := range map[string]int{"validatingadmissionpolicy": 0, "validatingadmissionpolicybinding": 1} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			site := siteWithDNS(t)
			credential := connectSite(t, site, harness.DNSName)
			kubectl(t, site, "delete", kind, credential.Account)
			harness.Eventually(t, func(context.Context) error {
				if objects := accountObjects(t, site, site.Namespace); len(objects) != left {
					return fmt.Errorf("%v are left", objects)
				}
				return nil
			})
			awaitRevoked(t, credential)
			connectSite(t, site, harness.DNSName)
		})
	}
}

func TestAPolicyThatNoLongerConfinesIsCritical(t *testing.T) {
	t.Parallel()
	site, d := siteWithDNS(t), harness.TestDaemon(t, "a")
	deploy(t, d, site, "policy: {min: 3}")
	_, connection := connectionOf(t, d)
	before := readDNS(t, site).Deployment.Spec.Template

	for _, edit := range [][]string{
		{"validatingadmissionpolicybinding", `{"spec":{"validationActions":["Audit"]}}`},
		{"validatingadmissionpolicybinding", `{"spec":{"matchResources":{"objectSelector":{"matchLabels":{"a":"b"}}}}}`},
		{"validatingadmissionpolicy", `{"spec":{"matchConditions":[{"name":"dnsfloor","expression":"true"},{"name":"off","expression":"false"}]}}`},
	} {
		token := tokenOf(t, d, site)
		client := accountClient(t, site, token, new(int))
		kubectl(t, site, "patch", edit[0], connection.Account, "--type=merge", "--patch", strings.Replace(edit[1], `"true"`, `"request.namespace == '`+site.Namespace+`'"`, 1))
		harness.Eventually(t, func(ctx context.Context) error {
			if findings, err := account.Unconfined(ctx, client, connection.Target); len(findings) == 0 {
				return errors.Join(err, errors.New("the policy still confines"))
			}
			return nil
		})
		restartAll(t, d) // The next review is minutes away.
		assert.Equal(t, finding.Critical, awaitFinding(t, d, finding.AccountUnconfined).Severity)
		d.OK(t, "connect", "--kubeconfig", site.Kubeconfig)
		assertSoundAccount(t, d, site)
	}
	assert.Equal(t, before, readDNS(t, site).Deployment.Spec.Template)
}

// interrupted returns a configuration that runs another command just before its first request that matches.
func interrupted(config *rest.Config, method, resource string, other func()) *rest.Config {
	config = rest.CopyConfig(config)
	once := sync.OnceFunc(other)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(r *http.Request) (*http.Response, error) {
			if r.Method == method && strings.Contains(r.URL.Path, "/"+resource) {
				once()
			}
			return next.RoundTrip(r)
		})
	})
	return config
}

// No garbage collector runs here, so the commands themselves must leave nothing.
func TestAConnectThatOverlapsADisconnectLeavesNoUnconfinedRight(t *testing.T) {
	t.Parallel()
	site := harness.PrivateSite(t, harness.ControlPlaneOptions{OnlyControllers: []string{"serviceaccount-token"}})
	require.NoError(t, site.AddDNS(t.Context()))
	in, target := intent.Intent{Cluster: site.Namespace}, intent.Target{Namespace: site.Namespace, Deployment: harness.DNSName}

	for _, resource := range []string{"serviceaccounts", "clusterroles", "rolebindings"} {
		connectSite(t, site, harness.DNSName)
		config := interrupted(site.Config, http.MethodPatch, resource, func() { assert.NoError(t, operatorOf(t, site.Config).Disconnect(t.Context(), in)) })
		assert.Error(t, operatorOf(t, config).Connect(t.Context(), in, target, func(intent.Credential) error {
			assert.Fail(t, "a token was handed out", "after a disconnect before the %s", resource)
			return nil
		}))
		assert.Empty(t, accountObjects(t, site, in.Cluster), "a disconnect before the connect's %s", resource)
	}
	for _, resource := range []string{"serviceaccounts", "validatingadmissionpolicybindings", "validatingadmissionpolicies"} {
		connectSite(t, site, harness.DNSName)
		config := interrupted(site.Config, http.MethodDelete, resource, func() { connectSite(t, site, harness.DNSName) })
		require.NoError(t, operatorOf(t, config).Disconnect(t.Context(), in))
		assert.Empty(t, accountObjects(t, site, in.Cluster), "a connect before the disconnect's %s", resource)
	}
}
