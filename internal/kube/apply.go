package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// ErrStale means that an object changed after the plan was made. Refresh, and plan again.
var ErrStale = errors.New("someone else keeps changing it")

// mergePatch holds every field that dnsfloor ever patches.
type mergePatch struct {
	Metadata struct {
		ResourceVersion string `json:"resourceVersion,omitempty"`
		// Annotations are removed where the value is nil.
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Replicas    int `json:"replicas,omitempty"`
		MinReplicas int `json:"minReplicas,omitempty"`
		MaxReplicas int `json:"maxReplicas,omitempty"`
		// MinAvailable is only ever removed.
		MinAvailable   json.RawMessage `json:"minAvailable,omitempty"`
		MaxUnavailable string          `json:"maxUnavailable,omitempty"`
	} `json:"spec,omitzero"`
}

// Apply carries out one write.
func (m *Mirror) Apply(ctx context.Context, write plan.Write) error {
	err := m.noteForbidden(write, m.send(ctx, write))
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	return err
}

func (m *Mirror) send(ctx context.Context, write plan.Write) error {
	hpas := m.client.AutoscalingV2().HorizontalPodAutoscalers(m.target.Namespace)
	budgets := m.client.PolicyV1().PodDisruptionBudgets(m.target.Namespace)
	deployments := m.client.AppsV1().Deployments(m.target.Namespace)
	creating := metav1.CreateOptions{FieldManager: intent.Manager}

	var patch mergePatch
	annotations := map[string]*string{}
	patch.Metadata.Annotations = annotations
	switch w := write.(type) {
	case plan.PatchHPA:
		patch.Metadata.ResourceVersion, patch.Spec.MinReplicas, patch.Spec.MaxReplicas = w.ResourceVersion, w.Min, w.Max
		annotations[intent.MemoryAnnotation] = new(w.Memory.Annotation())
		return m.hpas.wrote(merge(ctx, hpas.Patch, w.Name, patch))
	case plan.PatchDeployment:
		patch.Metadata.ResourceVersion, patch.Spec.Replicas = w.ResourceVersion, w.Replicas
		if w.Floor != 0 {
			annotations[intent.FloorAnnotation] = new(strconv.Itoa(w.Floor))
		}
		if w.Memory != nil {
			annotations[intent.MemoryAnnotation] = new(w.Memory.Annotation())
		}
		return m.deployments.wrote(merge(ctx, deployments.Patch, m.target.Deployment, patch))
	case plan.PatchBudget:
		patch.Metadata.ResourceVersion, patch.Spec.MinAvailable, patch.Spec.MaxUnavailable = w.ResourceVersion, json.RawMessage("null"), plan.MaxUnavailable
		return m.budgets.wrote(merge(ctx, budgets.Patch, m.target.OwnName(), patch))

	case plan.ForgetHPA:
		annotations[intent.MemoryAnnotation] = nil
		return m.hpas.wrote(merge(ctx, hpas.Patch, w.Name, patch))
	case plan.ForgetDeployment:
		for _, key := range w.Annotations {
			annotations[key] = nil
		}
		return m.deployments.wrote(merge(ctx, deployments.Patch, m.target.Deployment, patch))
	case plan.DisownHPA:
		return disown(ctx, m.hpas, m.hpaStore, hpas.Patch, w.Name)
	case plan.DisownDeployment:
		return disown(ctx, m.deployments, m.deploymentStores[0], deployments.Patch, m.target.Deployment)

	case plan.CreateHPA:
		return m.hpas.wrote(hpas.Create(ctx, w.HPA, creating))
	case plan.CreateBudget:
		return m.budgets.wrote(budgets.Create(ctx, w.Budget, creating))
	case plan.DeleteHPA:
		return remove(ctx, m.hpas, hpas.Delete, m.target.OwnName(), w.UID)
	case plan.DeleteBudget:
		return remove(ctx, m.budgets, budgets.Delete, m.target.OwnName(), w.UID)

	case plan.Mark:
		return m.mark(ctx, w)
	case plan.Evict:
		return m.evict(ctx, w)
	default:
		return fmt.Errorf("unknown write %T", write)
	}
}

// SetPaused sets the annotation that stops every other write. It resumes with "false": were the
// annotation removed, the ReplicaSet's copy would stay, and "kubectl rollout undo" would pause again.
func (m *Mirror) SetPaused(ctx context.Context, paused bool) error {
	var patch mergePatch
	patch.Metadata.Annotations = map[string]*string{intent.PausedAnnotation: new(strconv.FormatBool(paused))}
	return m.deployments.wrote(merge(ctx, m.client.AppsV1().Deployments(m.target.Namespace).Patch, m.target.Deployment, patch))
}

type patchFunc[Object any] = func(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (Object, error)

func merge[Object any](ctx context.Context, send patchFunc[Object], name string, patch mergePatch, dryRun ...string) (Object, error) {
	encoded, _ := json.Marshal(patch) // A mergePatch always encodes.
	return send(ctx, name, types.MergePatchType, encoded, metav1.PatchOptions{FieldManager: intent.Manager, DryRun: dryRun})
}

// disown removes dnsfloor's entry from an object's managed fields. It tests the
// entry and not the version, which the object's controller is changing just now.
func disown[Object object](ctx context.Context, f *informer[Object, Object], store *objectStore[Object], send patchFunc[Object], name string) error {
	at := -1
	f.mirror.locked(func() {
		if o, known := store.objects[name]; known {
			at = slices.IndexFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == intent.Manager })
		}
	})
	if at < 0 {
		return nil
	}
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/managedFields/%d/manager","value":%q},{"op":"remove","path":"/metadata/managedFields/%[1]d"}]`,
		at, intent.Manager)
	err := f.wrote(send(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: intent.Manager}))
	if apierrors.IsInvalid(err) { // The test failed: the entry has moved.
		return fmt.Errorf("%w: %w", ErrStale, err)
	}
	return err
}

func remove[Object object](
	ctx context.Context, f *informer[Object, Object], send func(context.Context, string, metav1.DeleteOptions) error, name string, uid types.UID,
) error {
	if err := send(ctx, name, *metav1.NewPreconditionDeleteOptions(string(uid))); err != nil {
		return err
	}
	return f.refresh(ctx)
}

// retryForbiddenAfter is how long plans do without a write that was forbidden.
const retryForbiddenAfter = time.Minute

// ErrForbidden means that the account lacks the right to a write that the floor does not need. Plan again, and the plan leaves it out.
var ErrForbidden = errors.New("dnsfloor's account may not do that")

// lacksRight tells a refusal by the authorizer from one by admission, which has a remedy of its own.
var lacksRight = regexp.MustCompile(`cannot \w+ resource`)

// noteForbidden passes on the outcome of a write, as ErrForbidden where plans can do without that write.
func (m *Mirror) noteForbidden(write plan.Write, err error) error {
	if !apierrors.IsForbidden(err) || !lacksRight.MatchString(err.Error()) {
		return err
	}
	switch write.(type) {
	case plan.CreateBudget, plan.PatchBudget, plan.DeleteBudget:
		m.setBudgetForbidden(true)
		time.AfterFunc(retryForbiddenAfter, func() { m.setBudgetForbidden(false) })
		return fmt.Errorf("%w: %w", ErrForbidden, err)
	default:
		return err
	}
}

func (m *Mirror) setBudgetForbidden(forbidden bool) {
	m.update(func() bool {
		m.budgetForbidden = forbidden
		return true
	})
}

// forbidden lists what the account is known to lack.
func (m *Mirror) forbidden() (lacks []plan.Access) {
	for _, f := range m.informers() {
		if state := f.state(); state.forbidden && !slices.Contains(lacks, state.optional) {
			lacks = append(lacks, state.optional)
		}
	}
	if m.budgetForbidden {
		lacks = append(lacks, plan.WriteBudget)
	}
	return lacks
}

func (m *Mirror) mark(ctx context.Context, w plan.Mark) error {
	marked, err := m.Marker.Mark(ctx, w.Pods, w.Reason, w.Message)
	if pods := m.podInformer(); pods != nil {
		for _, pod := range marked {
			_ = pods.wrote(pod, nil) // It only passes on the error that it is given.
		}
	}
	return err
}

func (m *Mirror) evict(ctx context.Context, w plan.Evict) error {
	for _, write := range w.Before {
		if err := m.dryRun(ctx, write); err != nil {
			return err
		}
	}
	err := m.client.CoreV1().Pods(m.target.Namespace).EvictV1(ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: m.target.Namespace, Name: w.Pod},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(w.UID)),
	})
	if pods := m.podInformer(); err == nil && pods != nil {
		return pods.refresh(ctx)
	}
	return err
}

// dryRun asks whether the counts in a patch would be accepted.
func (m *Mirror) dryRun(ctx context.Context, write plan.Write) (err error) {
	var patch mergePatch
	switch w := write.(type) {
	case plan.PatchHPA:
		patch.Spec.MinReplicas, patch.Spec.MaxReplicas = w.Min, w.Max
		_, err = merge(ctx, m.client.AutoscalingV2().HorizontalPodAutoscalers(m.target.Namespace).Patch, w.Name, patch, metav1.DryRunAll)
	case plan.PatchDeployment:
		patch.Spec.Replicas = w.Replicas
		_, err = merge(ctx, m.client.AppsV1().Deployments(m.target.Namespace).Patch, m.target.Deployment, patch, metav1.DryRunAll)
	}
	return err
}

func (m *Mirror) podInformer() (pods *informer[*corev1.Pod, replica]) {
	m.locked(func() { pods = m.pods })
	return pods
}
