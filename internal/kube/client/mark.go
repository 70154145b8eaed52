package client

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/gentype"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// MarkNotReady sets a pod's Ready condition to False, which takes it out of its Services until a kubelet sets it again.
// It fails if pod has a UID or a resource version that is no longer the pod's.
func MarkNotReady(
	ctx context.Context, pods *gentype.ClientWithList[*corev1.Pod, *corev1.PodList], pod metav1.ObjectMeta, reason, message string,
) (*corev1.Pod, error) {
	patch, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   corev1.PodStatus  `json:"status"`
	}{pod, corev1.PodStatus{Conditions: []corev1.PodCondition{{
		Type: corev1.PodReady, Status: corev1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: metav1.Now(),
	}}}})
	if err != nil {
		return nil, err
	}
	return pods.Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{FieldManager: intent.Manager}, "status")
}
