package harness_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Other tests prove things by absence: no write, no ready pod. This one shows
// that the harness would have seen them.
func TestControlPlaneShowsWhatHappens(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	site := harness.PrivateSite(t, harness.WithPods())
	require.NoError(t, site.AddNode(ctx, "a"))
	require.NoError(t, site.AddDNS(ctx))
	require.NoError(t, site.AwaitSize(ctx, harness.Settled(1)))

	since := time.Now()
	for _, command := range []string{
		"get pods",
		"delete hpa " + harness.HPAName + " --dry-run=server",
		"set image deployment/coredns coredns=" + harness.MissingImage,
	} {
		_, err := site.Run(ctx, "kubectl", "", strings.Fields(command)...)
		require.NoError(t, err)
	}
	writes, err := site.Writes(since)
	require.NoError(t, err)
	require.Len(t, writes, 1)
	assert.Equal(t, "patch kube-system/deployments/coredns by operator-kube-system: 200", writes[0].String())
	assert.Contains(t, string(writes[0].Body), harness.MissingImage)

	harness.Eventually(t, func(ctx context.Context) error {
		pods, err := site.Run(ctx, "kubectl", "", "get", "pods")
		if err == nil && !strings.Contains(pods.Stdout, "ImagePullBackOff") {
			return fmt.Errorf("no pod is stuck:\n%s", pods.Stdout)
		}
		return err
	})

	server := site.APIServers[0]
	require.NoError(t, server.Stop(ctx))
	_, err = site.Client.CoreV1().Nodes().Get(ctx, "a", metav1.GetOptions{})
	require.Error(t, err)
	require.NoError(t, server.Start(ctx))
	_, err = site.Client.CoreV1().Nodes().Get(ctx, "a", metav1.GetOptions{})
	require.NoError(t, err)
}

// runPod returns a new pod once kwok has started it.
func runPod(t *testing.T, site *harness.Site) (pod *corev1.Pod) {
	t.Helper()
	pods := site.Client.CoreV1().Pods(site.Namespace)
	created, err := pods.Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "pod-"},
		Spec:       corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Name: "idle", Image: "idle"}}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	harness.Eventually(t, func(ctx context.Context) (err error) {
		if pod, err = pods.Get(ctx, created.Name, metav1.GetOptions{}); err == nil && pod.Status.Phase != corev1.PodRunning {
			return fmt.Errorf("%s is %s", pod.Name, pod.Status.Phase)
		}
		return err
	})
	return pod
}

// A process that stands for a pod outlives it, and would keep the next from listening.
func TestKwokGivesNoAddressTwice(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	site := harness.PrivateSite(t, harness.ControlPlaneOptions{Kubelets: true})
	require.NoError(t, site.AddNode(ctx, "a"))
	var taken []string
	for range 3 {
		for i := range 4 {
			pod := runPod(t, site)
			require.True(t, net.ParseIP(pod.Status.PodIP).IsLoopback(), pod.Status.PodIP)
			require.NotContains(t, taken, pod.Status.PodIP)
			if taken = append(taken, pod.Status.PodIP); i%2 == 0 {
				require.NoError(t, site.Client.CoreV1().Pods(site.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)))
			}
		}
		require.NoError(t, site.RestartControllers(ctx))
	}
}

// It takes many tries, since kwok meets a Node and a pod at the same moment in about one start of twenty.
func TestPodsStartAfterEachRestartOfTheControllers(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	site := harness.PrivateSite(t, harness.ControlPlaneOptions{Kubelets: true})
	require.NoError(t, site.AddNode(ctx, "a"))
	for range 60 {
		require.NoError(t, site.RestartControllers(ctx))
		runPod(t, site)
	}
}

func TestSandboxLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	sandbox, err := harness.NewSandbox()
	require.NoError(t, err)
	process, err := sandbox.Start("sleeper", nil, "sleep", "600")
	require.NoError(t, err)
	process.Freeze()

	require.NoError(t, sandbox.Close())
	assert.ErrorIs(t, syscall.Kill(process.PID(), 0), syscall.ESRCH)
	assert.NoDirExists(t, sandbox.Dir)
}

func TestChildrenFindNoRealKubeconfig(t *testing.T) {
	t.Setenv("KUBECONFIG", "/production/kubeconfig")
	t.Setenv("KUBERNETES_SERVICE_HOST", "production")
	sandbox := harness.TestSandbox(t)
	result, err := sandbox.Exec(t.Context(), "env", harness.Command{})
	require.NoError(t, err)
	assert.NotContains(t, result.Stdout, "production")
	assert.Contains(t, result.Stdout, "HOME="+sandbox.Dir)
}
