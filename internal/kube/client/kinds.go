package client

import (
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/gentype"
)

// Nodes reaches the Nodes.
func (c *Client) Nodes() *gentype.ClientWithList[*corev1.Node, *corev1.NodeList] {
	return listed[corev1.Node, corev1.NodeList](c, corev1.SchemeGroupVersion, "nodes", "")
}

// Pods reaches a namespace's Pods.
func (c *Client) Pods(namespace string) *gentype.ClientWithList[*corev1.Pod, *corev1.PodList] {
	return listed[corev1.Pod, corev1.PodList](c, corev1.SchemeGroupVersion, "pods", namespace)
}

// Events reaches a namespace's Events.
func (c *Client) Events(namespace string) *gentype.Client[*corev1.Event] {
	return single[corev1.Event](c, corev1.SchemeGroupVersion, "events", namespace)
}

// Secrets reaches a namespace's Secrets.
func (c *Client) Secrets(namespace string) *gentype.Client[*corev1.Secret] {
	return single[corev1.Secret](c, corev1.SchemeGroupVersion, "secrets", namespace)
}

// ConfigMaps reaches a namespace's ConfigMaps.
func (c *Client) ConfigMaps(namespace string) *gentype.Client[*corev1.ConfigMap] {
	return single[corev1.ConfigMap](c, corev1.SchemeGroupVersion, "configmaps", namespace)
}

// ServiceAccounts reaches a namespace's ServiceAccounts.
func (c *Client) ServiceAccounts(namespace string) *gentype.Client[*corev1.ServiceAccount] {
	return single[corev1.ServiceAccount](c, corev1.SchemeGroupVersion, "serviceaccounts", namespace)
}

// Deployments reaches a namespace's Deployments.
func (c *Client) Deployments(namespace string) *gentype.ClientWithList[*appsv1.Deployment, *appsv1.DeploymentList] {
	return listed[appsv1.Deployment, appsv1.DeploymentList](c, appsv1.SchemeGroupVersion, "deployments", namespace)
}

// HPAs reaches a namespace's HorizontalPodAutoscalers.
func (c *Client) HPAs(namespace string) *gentype.ClientWithList[*autoscalingv2.HorizontalPodAutoscaler, *autoscalingv2.HorizontalPodAutoscalerList] {
	return listed[autoscalingv2.HorizontalPodAutoscaler, autoscalingv2.HorizontalPodAutoscalerList](c, autoscalingv2.SchemeGroupVersion, "horizontalpodautoscalers", namespace)
}

// Budgets reaches a namespace's PodDisruptionBudgets.
func (c *Client) Budgets(namespace string) *gentype.ClientWithList[*policyv1.PodDisruptionBudget, *policyv1.PodDisruptionBudgetList] {
	return listed[policyv1.PodDisruptionBudget, policyv1.PodDisruptionBudgetList](c, policyv1.SchemeGroupVersion, "poddisruptionbudgets", namespace)
}

// Leases reaches a namespace's Leases.
func (c *Client) Leases(namespace string) *gentype.Client[*coordinationv1.Lease] {
	return single[coordinationv1.Lease](c, coordinationv1.SchemeGroupVersion, "leases", namespace)
}

// EndpointSlices reaches a namespace's EndpointSlices.
func (c *Client) EndpointSlices(namespace string) *gentype.ClientWithList[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSliceList] {
	return listed[discoveryv1.EndpointSlice, discoveryv1.EndpointSliceList](c, discoveryv1.SchemeGroupVersion, "endpointslices", namespace)
}

// AccessReviews reaches the SelfSubjectAccessReviews.
func (c *Client) AccessReviews() *gentype.Client[*authorizationv1.SelfSubjectAccessReview] {
	return single[authorizationv1.SelfSubjectAccessReview](c, authorizationv1.SchemeGroupVersion, "selfsubjectaccessreviews", "")
}

// RulesReviews reaches the SelfSubjectRulesReviews.
func (c *Client) RulesReviews() *gentype.Client[*authorizationv1.SelfSubjectRulesReview] {
	return single[authorizationv1.SelfSubjectRulesReview](c, authorizationv1.SchemeGroupVersion, "selfsubjectrulesreviews", "")
}
