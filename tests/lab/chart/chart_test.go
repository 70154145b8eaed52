//go:build lab

// Package chart tests the Helm chart and the real image, in a lab with no dnsfloor on any host.
package chart

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/harness"
	"github.com/dnsfloor/dnsfloor/tests/lab"
)

func TestMain(m *testing.M) {
	if lab.Isolated() {
		os.Exit(m.Run())
	}
	code, err := lab.Isolate(os.Stdout, os.Args[1:]...)
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
	}
	os.Exit(code)
}

// A process can have one lab, so each step builds on the last.
func TestTheChart(t *testing.T) {
	ctx, dns := t.Context(), lab.ClusterDNS()
	l, err := lab.Start(ctx, lab.Options{Progress: os.Stderr})
	require.NoError(t, err)
	release := l.Release()
	t.Cleanup(func() {
		if t.Failed() {
			logs, _ := l.Sandbox.Exec(context.WithoutCancel(ctx), "kubectl", harness.Command{
				Args: []string{"--kubeconfig=" + l.Kubeconfig, "--namespace=kube-system", "logs", "--prefix", "--tail=30", "--selector=app.kubernetes.io/name=dnsfloor"},
			})
			t.Log("\n" + l.Sandbox.Logs(5) + logs.Stdout)
		}
	})

	require.NoError(t, release.Deploy(ctx), "helm install sizes DNS from 1 to 3")
	for _, command := range []string{"status", "check", "explain", "pause", "resume"} {
		output, err := release.Run(ctx, l.Nodes[2], command)
		require.NoError(t, err)
		t.Logf("$ dnsfloor %s\n%s", command, output)
	}

	t.Run("a frozen CoreDNS is replaced", func(t *testing.T) {
		frozen, err := l.PodOn(ctx, dns, l.Nodes[1])
		require.NoError(t, err)
		strike, err := l.Nodes[1].StrikePods(ctx, lab.Frozen, frozen)
		require.NoError(t, err)
		awaitEvent(t, l, plan.PodEvicted, frozen.Name)
		require.NoError(t, strike.Mend(ctx))
		require.NoError(t, release.AwaitArmed(ctx))
		replacement, err := l.PodOn(ctx, dns, l.Nodes[1])
		require.NoError(t, err)
		assert.NotEqual(t, frozen.UID, replacement.UID)
	})

	t.Run("the acting pod's node dies", func(t *testing.T) {
		require.NoError(t, release.RestartMembers(ctx))
		loseFirstNode(t, l)
		require.NoError(t, release.AwaitArmed(ctx))
	})

	t.Run("beside cluster-proportional-autoscaler", func(t *testing.T) {
		require.NoError(t, release.Uninstall(ctx))
		left := deployment(t, l)
		assert.Equal(t, int32(3), *left.Spec.Replicas)
		assert.NotContains(t, fmt.Sprint(left.Annotations), intent.AnnotationPrefix)

		require.NoError(t, l.Kubectl(ctx, "", "--namespace=kube-system", "delete", "hpa", "coredns"))
		require.NoError(t, l.StartAutoscaler(ctx))
		require.NoError(t, l.Kubectl(ctx, "", "--namespace=kube-system", "rollout", "status", "deployment/dns-autoscaler"))
		counts := watchCounts(t, l)
		require.NoError(t, release.Install(ctx, "--set=manifest.sizing=false", "--set=manifest.policy.min=5"))
		require.NoError(t, release.AwaitArmed(ctx))
		loseFirstNode(t, l)
		assert.Equal(t, []int32{3}, counts(), "the count never moved")
	})
}

// loseFirstNode cuts it until DNS is seen to answer without it.
func loseFirstNode(t *testing.T, l *lab.Lab) {
	ctx, dns, victim := t.Context(), lab.ClusterDNS(), l.Nodes[0]
	pod, err := l.PodOn(ctx, dns, victim)
	require.NoError(t, err)
	require.NoError(t, victim.Cut(ctx))
	defer func() { require.NoError(t, victim.Reconnect(ctx)) }()

	awaitEvent(t, l, plan.PodMarkedNotReady, pod.Name) // Had Kubernetes been first, there would be none.
	require.NoError(t, l.AwaitDropped(ctx, dns, pod))
	traffic := l.SendQueries(ctx, dns, lab.ClusterName)
	time.Sleep(2 * time.Second)
	queries, err := traffic.Stop()
	require.NoError(t, err)
	assert.Empty(t, lab.Lost(queries), "of %d queries", len(queries))
}

func awaitEvent(t *testing.T, l *lab.Lab, reason plan.Kind, pod string) {
	t.Helper()
	harness.Eventually(t, func(ctx context.Context) error {
		events, err := l.Client.CoreV1().Events(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{FieldSelector: "reason=" + string(reason)})
		if err == nil && !slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, pod) }) {
			return fmt.Errorf("no Event %s names pod %s", reason, pod)
		}
		return err
	})
}

func deployment(t *testing.T, l *lab.Lab) *appsv1.Deployment {
	t.Helper()
	found, err := l.Client.AppsV1().Deployments(metav1.NamespaceSystem).Get(t.Context(), "coredns", metav1.GetOptions{})
	require.NoError(t, err)
	return found
}

// watchCounts returns a function that gives each replica count that DNS has had since.
func watchCounts(t *testing.T, l *lab.Lab) func() []int32 {
	changes, err := l.Client.AppsV1().Deployments(metav1.NamespaceSystem).Watch(t.Context(), metav1.SingleObject(metav1.ObjectMeta{Name: "coredns"}))
	require.NoError(t, err)
	seen := make(chan []int32, 1)
	go func() {
		var counts []int32
		for event := range changes.ResultChan() {
			if changed, ok := event.Object.(*appsv1.Deployment); ok {
				counts = append(counts, *changed.Spec.Replicas)
			}
		}
		seen <- slices.Compact(counts)
	}()
	return func() []int32 {
		changes.Stop()
		return <-seen
	}
}
