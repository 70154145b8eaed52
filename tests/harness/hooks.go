package harness

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Run runs helm, and the hook that it starts, if any. It fails unless helm succeeds.
func (r *Release) Run(ctx context.Context, stdin string, args ...string) (Result, error) {
	// A first build can take longer than helm may wait for its hook.
	if _, err := PodBinary(); err != nil {
		return Result{}, err
	}
	r.Hook = Result{}
	helming, helmEnded := context.WithCancel(ctx)
	hooked := make(chan error, 1)
	go func() {
		hook, err := r.awaitHook(helming)
		if err != nil { // Helm started none.
			hooked <- nil
			return
		}
		hooked <- r.runHook(ctx, hook)
	}()
	result, err := r.Site.Run(ctx, "helm", stdin, args...)
	helmEnded()
	if err = errors.Join(err, <-hooked); err != nil && r.Hook.Args != nil {
		err = fmt.Errorf("%w\nits hook: %s", err, r.Hook)
	}
	return result, err
}

// RunHook waits for a hook that another tool than helm has started, and runs it.
func (r *Release) RunHook(ctx context.Context) error {
	hook, err := r.awaitHook(ctx)
	if err != nil {
		return err
	}
	return r.runHook(ctx, hook)
}

func (r *Release) awaitHook(ctx context.Context) (hook *corev1.Pod, err error) {
	err = Until(ctx, func(ctx context.Context) error {
		hooks, err := r.Site.Client.CoreV1().Pods(r.Site.Namespace).List(ctx, metav1.ListOptions{
			LabelSelector: "app.kubernetes.io/component!=member,app.kubernetes.io/instance=" + r.Name, FieldSelector: "status.phase=Running",
		})
		if err != nil || len(hooks.Items) == 0 {
			return errors.Join(err, errors.New("no hook runs"))
		}
		hook = &hooks.Items[0]
		return nil
	})
	return hook, err
}

// runHook runs the container to its end, and tells Kubernetes how that went.
func (r *Release) runHook(ctx context.Context, hook *corev1.Pod) error {
	container, err := r.Container(ctx, hook)
	if err != nil {
		return err
	}
	if r.Hook, err = container.Exec(ctx, Command{Args: hook.Spec.Containers[0].Args}); err != nil {
		return err
	}
	phase := map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[r.Hook.Code == 0]
	patch := fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase)
	_, err = r.Site.Client.CoreV1().Pods(hook.Namespace).Patch(ctx, hook.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
