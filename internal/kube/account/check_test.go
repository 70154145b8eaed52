package account

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

func check(t *testing.T, config *rest.Config) error {
	operator, err := NewOperator(config)
	if err != nil {
		return err
	}
	_, _, err = operator.planGrant(t.Context(), intent.Intent{}, intent.Target{})
	return err
}

func trusting(server *httptest.Server) *rest.Config {
	config := &rest.Config{Host: server.URL}
	config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return config
}

// operatorWith has one verb over everything, in a Kubernetes that has DNS in kube-system and takes no write.
func operatorWith(t *testing.T, verb string) Operator {
	const coredns = `{"metadata": {"name": "coredns", "labels": {"k8s-app": "kube-dns"}}, "spec": {"selector": {}}}`
	const none = `{"apiVersion": "apps/v1", "kind": "DeploymentList"}`
	answers := map[string]string{
		"/apis/apps/v1/deployments":                  none,
		"/apis/apps/v1/namespaces/other/deployments": none,
		"/version": `{"gitVersion": "v1.34.0"}`,
		"/apis/apps/v1/namespaces/kube-system/deployments":         `{"apiVersion": "apps/v1", "kind": "DeploymentList", "items": [` + coredns + `]}`,
		"/apis/apps/v1/namespaces/kube-system/deployments/coredns": coredns,
		"/apis/authorization.k8s.io/v1/selfsubjectrulesreviews":    `{"status": {"resourceRules": [{"verbs": ["` + verb + `"], "apiGroups": ["*"], "resources": ["*"]}]}}`,
		"/api/v1/namespaces/kube-system":                           `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata"}`,
		"/api/v1/nodes":                                            `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"}`,
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.True(t, r.Method == http.MethodGet || strings.HasSuffix(r.URL.Path, "reviews"), "%s %s", r.Method, r.URL)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, cmp.Or(answers[r.URL.Path], "{}"))
	}))
	t.Cleanup(server.Close)
	config := trusting(server)
	config.QPS = -1
	operator, err := NewOperator(config)
	require.NoError(t, err)
	return operator
}

func TestCheckFindsDNSAndSaysWhyConnectWouldFail(t *testing.T) {
	dns := manifest.Default().DNS
	target, err := operatorWith(t, "*").Check(t.Context(), intent.Intent{}, dns)
	require.NoError(t, err)
	assert.Equal(t, intent.Target{Namespace: "kube-system", Deployment: "coredns"}, target)

	_, err = operatorWith(t, "get").Check(t.Context(), intent.Intent{}, dns)
	assert.ErrorContains(t, err, "the kubeconfig's user may not list secrets")

	_, err = operatorWith(t, "*").Check(t.Context(), intent.Intent{}, manifest.DNS{Namespace: "other"})
	assert.ErrorContains(t, err, "cannot find a DNS Deployment in namespace other")
}

func TestCheckRefusesAnUnsuitableServer(t *testing.T) {
	for version, want := range map[string]string{
		`{"gitVersion": "v1.29.15+k3s1"}`: "cannot use Kubernetes 1.29.15: it has no admission policies",
		`<html>`:                          "it is not a Kubernetes API server",
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, version) }))
		defer server.Close()
		assert.ErrorContains(t, check(t, trusting(server)), want)
	}
}

func TestNothingIsSentToAServerThatCannotBeVerified(t *testing.T) {
	unexpected := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { assert.Fail(t, "request", r.URL) })
	secure, plain := httptest.NewTLSServer(unexpected), httptest.NewServer(unexpected)
	defer secure.Close()
	defer plain.Close()
	for want, config := range map[string]*rest.Config{
		"it is reached without TLS":       {Host: plain.URL},
		"insecure-skip-tls-verify":        {Host: secure.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}},
		"cannot trust the API server at ": {Host: secure.URL},
	} {
		assert.ErrorContains(t, check(t, config), want)
	}
}

func TestPodNamePattern(t *testing.T) {
	for length := 1; length <= 70; length++ {
		deployment := strings.Repeat("a", length)
		for _, hash := range []string{"5d78c9869d", "668d6bf9b", "db6d8"} {
			base := deployment + "-" + hash + "-"
			assert.Regexp(t, podNamePattern(deployment), base[:min(len(base), 58)]+"x7k2p")
		}
	}
	pattern := regexp.MustCompile(podNamePattern("core.dns"))
	for _, other := range []string{
		"core.dns", "core.dns-0", "core.dns-x7k2p", "core.dns-dns-x7k2p", "corexdns-5d78c9869d-x7k2p",
		"core.dns-autoscaler-x7k2p", "core.dns-ext-5d78c9869d-x7k2p", "my-core.dns-5d78c9869d-x7k2p",
	} {
		assert.NotRegexp(t, pattern, other)
	}
}
