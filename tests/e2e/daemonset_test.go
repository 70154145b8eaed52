package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestADaemonSetIsRefusedByName(t *testing.T) {
	t.Parallel()
	site, d, ctx := siteWithDNS(t), harness.TestDaemon(t, "a"), t.Context()
	deploy(t, d, site, "{}")
	spec := readDNS(t, site).Deployment.Spec
	require.NoError(t, d.Stop(ctx))
	kubectl(t, site, "delete", "deployment", harness.DNSName)

	meta := metav1.ObjectMeta{Name: "everywhere"}
	set, err := site.Client.AppsV1().DaemonSets(site.Namespace).Create(ctx,
		&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: spec.Selector, Template: spec.Template}}, metav1.CreateOptions{})
	require.NoError(t, err)
	// The controller of DaemonSets does not run here.
	meta.Labels, meta.OwnerReferences = spec.Template.Labels, []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	_, err = site.Client.CoreV1().Pods(site.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: spec.Template.Spec}, metav1.CreateOptions{})
	require.NoError(t, err)

	require.NoError(t, d.Start(ctx))
	name := site.Namespace + "/everywhere"
	awaitMessage(t, d, finding.TargetMissing, "DaemonSet "+name)
	assert.Contains(t, d.Fails(t, "resize").Stderr, "DaemonSet "+name)

	fresh := harness.TestDaemon(t, "b")
	for _, manifest := range []string{"{}", "dns: {deployment: everywhere}"} {
		assert.Contains(t, deployExits(t, 1, fresh, site, manifest).Stderr, name+" is a DaemonSet")
	}
	require.NoError(t, fresh.Bootstrap(ctx))
	assert.Contains(t, fresh.Fails(t, "connect", "--kubeconfig", site.Kubeconfig, "--namespace", site.Namespace).Stderr, name+" is a DaemonSet")
}
