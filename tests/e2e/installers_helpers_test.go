package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// The ways in which Helm writes.
var (
	serverSide = []string{"--server-side=true"}
	clientSide = []string{"--server-side=false"}
	forced     = []string{"--server-side=false", "--force-replace"}
)

// helmRelease is testdata/chart, installed on a site.
type helmRelease struct {
	site     *harness.Site
	way      []string
	revision int
}

// installChart installs the chart with these values, and later upgrades it the same way.
func installChart(t *testing.T, site *harness.Site, way []string, values ...string) *helmRelease {
	t.Helper()
	addNodes(t, site, "node1")
	release := &helmRelease{site: site, way: way}
	require.NoError(t, release.upgrade(t, values...))
	return release
}

// upgrade keeps the earlier values. It always changes the Deployment, and by itself not the pods.
func (r *helmRelease) upgrade(t *testing.T, values ...string) error {
	t.Helper()
	chart, err := filepath.Abs("testdata/chart")
	require.NoError(t, err)
	r.revision++
	args := slices.Concat([]string{"upgrade", "--install", "dns", chart, "--reuse-values"}, r.way)
	for _, value := range append(values, fmt.Sprintf("deployment.annotations.revision=r%d", r.revision)) {
		args = append(args, "--set", value)
	}
	for label, value := range r.site.NodeLabels {
		args = append(args, "--set", "nodeSelector."+label+"="+value)
	}
	// A forced upgrade reads each object and then replaces it, and gives up if any controller writes in between.
	overtaken := func(err error) bool { return strings.Contains(err.Error(), "the object has been modified") }
	return retry.OnError(retry.DefaultRetry, overtaken, func() error {
		_, err := r.site.Run(t.Context(), "helm", "", args...)
		return err
	})
}

// keepsPods upgrades, and checks that no pod stops.
func (r *helmRelease) keepsPods(t *testing.T, size harness.Size, values ...string) {
	t.Helper()
	assertKeepsPods(t, r.site, size, func() error { return r.upgrade(t, values...) })
}

func assertKeepsPods(t *testing.T, site *harness.Site, size harness.Size, change func() error) {
	t.Helper()
	lowest, survivors := disturb(t, site, size, change)
	assert.Equal(t, size.Replicas, lowest, "the lowest count")
	assert.Equal(t, size.Replicas, survivors, "the pods that survived")
}

// disturb makes a change to DNS of this size, and waits until it has that size again. It returns the lowest
// replicas or minReplicas that Kubernetes stored meanwhile, and how many pods are still the same ones.
func disturb(t *testing.T, site *harness.Site, size harness.Size, change func() error) (lowest, survivors int32) {
	t.Helper()
	before := settledDNS(t, site, size)
	deployments, err := site.Client.AppsV1().Deployments(site.Namespace).Watch(t.Context(), metav1.SingleObject(metav1.ObjectMeta{Name: harness.DNSName}))
	require.NoError(t, err)
	defer deployments.Stop()
	hpas, err := site.Client.AutoscalingV2().HorizontalPodAutoscalers(site.Namespace).Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	defer hpas.Stop()

	require.NoError(t, change())
	after := settledDNS(t, site, size)

	lowest = lowestUntil(t, deployments, after.Deployment, func(d *appsv1.Deployment) int32 { return *d.Spec.Replicas })
	if after.HPA != nil {
		lowest = min(lowest, lowestUntil(t, hpas, after.HPA, func(h *autoscalingv2.HorizontalPodAutoscaler) int32 { return *h.Spec.MinReplicas }))
	}
	ran := map[types.UID]bool{}
	for _, pod := range before.Pods {
		ran[pod.UID] = true
	}
	for _, pod := range after.Pods {
		if ran[pod.UID] {
			survivors++
		}
	}
	t.Logf("%d of %d pods survived, and the lowest count was %d", survivors, len(before.Pods), lowest)
	return lowest, survivors
}

// lowestUntil reads a watch up to the last version of its object.
func lowestUntil[T metav1.Object](t *testing.T, versions watch.Interface, last T, count func(T) int32) int32 {
	t.Helper()
	lowest := int32(math.MaxInt32)
	for event := range versions.ResultChan() {
		object, ok := event.Object.(T)
		require.True(t, ok, "the watch brought %v", event.Object)
		if lowest = min(lowest, count(object)); object.GetResourceVersion() == last.GetResourceVersion() {
			return lowest
		}
	}
	require.FailNow(t, "the watch ended early")
	return lowest
}

// settledDNS waits until DNS has this size, and Kubernetes has acted on its spec.
func settledDNS(t *testing.T, site *harness.Site, size harness.Size) (dns harness.DNS) {
	t.Helper()
	harness.Eventually(t, func(ctx context.Context) (err error) {
		if dns, err = site.DNS(ctx); err != nil {
			return err
		}
		if d := dns.Deployment; dns.Size() != size || d.Status.ObservedGeneration != d.Generation || d.Status.ReadyReplicas != size.Ready {
			return fmt.Errorf("DNS has size %+v and status %+v, and should have size %+v", dns.Size(), d.Status, size)
		}
		return nil
	})
	return dns
}

// shareReplicas is the manual's step that keeps the replicas when their only owner stops naming them.
func shareReplicas(t *testing.T, site *harness.Site) {
	t.Helper()
	require.NoError(t, applyAs(t, site, "keep-replicas", fmt.Sprintf(
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: coredns}, spec: {replicas: %d}}", readDNS(t, site).Size().Replicas)))
}

func applyAs(t *testing.T, site *harness.Site, manager, objects string, flags ...string) error {
	t.Helper()
	// kubectl would take text that begins with a brace for JSON.
	_, err := site.Run(t.Context(), "kubectl", "---\n"+objects, append([]string{"apply", "--server-side", "--field-manager", manager, "-f", "-"}, flags...)...)
	return err
}

// installerResets deploys, and returns the remedies of that finding.
func installerResets(t *testing.T, d *harness.Daemon, site *harness.Site, manifest string) (remedies []string) {
	t.Helper()
	var outcome api.Outcome
	require.NoError(t, json.Unmarshal([]byte(deploy(t, d, site, manifest, "--format=json").Stdout), &outcome))
	for _, f := range outcome.Findings {
		if f.Code == finding.InstallerResets {
			remedies = append(remedies, f.Remedy)
		}
	}
	return remedies
}
