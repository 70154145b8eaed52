package account

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

func check(t *testing.T, config *rest.Config) error {
	operator, err := NewOperator(config)
	if err != nil {
		return err
	}
	_, _, err = operator.planGrant(t.Context(), intent.Intent{}, intent.Target{})
	return err
}

func TestCheckRefusesAnUnsuitableServer(t *testing.T) {
	for version, want := range map[string]string{
		`{"gitVersion": "v1.29.15+k3s1"}`: "cannot use Kubernetes 1.29.15: it has no admission policies",
		`<html>`:                          "it is not a Kubernetes API server",
	} {
		server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, version) }))
		defer server.Close()
		config := &rest.Config{Host: server.URL}
		config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		assert.ErrorContains(t, check(t, config), want)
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
