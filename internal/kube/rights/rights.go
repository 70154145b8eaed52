// Package rights lists what the daemon's account may do in Kubernetes, and asks
// an API server whether a client may do it.
package rights

import (
	"context"
	"fmt"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/kube/client"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// APIServers is the EndpointSlice, in the default namespace, that lists the API servers.
const APIServers = "kubernetes"

// Right allows verbs on one kind of resource.
type Right struct {
	Verbs    []string
	Group    string
	Resource string
	// Subresource, Namespace and Name narrow the right unless they are empty.
	Subresource string
	Namespace   string
	Name        string
}

// Path is the resource as RBAC spells it.
func (r Right) Path() string {
	if r.Subresource == "" {
		return r.Resource
	}
	return r.Resource + "/" + r.Subresource
}

// ToSize returns the rights to observe and size a target. They are as narrow as
// RBAC can make them; an admission policy narrows each write further.
func ToSize(c plan.Connection) []Right {
	namespace, own := c.Target.Namespace, c.Target.OwnName()
	read := []string{"get", "list", "watch"}
	follow := []string{"list", "watch"}
	rights := []Right{
		{Verbs: follow, Resource: "nodes"},
		{Verbs: read, Group: "discovery.k8s.io", Resource: "endpointslices", Namespace: metav1.NamespaceDefault, Name: APIServers},
		{Verbs: read, Group: "apps", Resource: "deployments", Namespace: namespace},
		{Verbs: []string{"patch"}, Group: "apps", Resource: "deployments", Namespace: namespace, Name: c.Target.Deployment},
		{Verbs: append(read, "create", "patch"), Group: "autoscaling", Resource: "horizontalpodautoscalers", Namespace: namespace},
		{Verbs: []string{"delete"}, Group: "autoscaling", Resource: "horizontalpodautoscalers", Namespace: namespace, Name: own},
		{Verbs: append(read, "create"), Group: "policy", Resource: "poddisruptionbudgets", Namespace: namespace},
		{Verbs: []string{"patch", "delete"}, Group: "policy", Resource: "poddisruptionbudgets", Namespace: namespace, Name: own},
		{Verbs: read, Resource: "pods", Namespace: namespace},
		{Verbs: []string{"create"}, Resource: "pods", Subresource: "eviction", Namespace: namespace},
		{Verbs: []string{"patch", "update"}, Resource: "pods", Subresource: "status", Namespace: namespace},
		{Verbs: []string{"create"}, Resource: "events", Namespace: namespace},
	}
	for _, other := range c.AutoscalerNamespaces {
		rights = append(rights, Right{Verbs: follow, Group: "apps", Resource: "deployments", Namespace: other})
	}
	return rights
}

// ToElect returns the rights to campaign for a Lease.
func ToElect(namespace, lease string) []Right {
	return []Right{
		{Verbs: []string{"create"}, Group: "coordination.k8s.io", Resource: "leases", Namespace: namespace},
		{Verbs: []string{"get", "list", "watch", "update"}, Group: "coordination.k8s.io", Resource: "leases", Namespace: namespace, Name: lease},
	}
}

// FirstMissing returns the first thing that the client may not do, such as
// "list pods in kube-system", or "" if it has all the rights. It writes nothing.
func FirstMissing(ctx context.Context, kubernetes *client.Client, rights []Right) (string, error) {
	for _, right := range rights {
		for _, verb := range right.Verbs {
			question := &authorizationv1.SelfSubjectAccessReview{}
			question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Verb: verb, Group: right.Group, Resource: right.Resource,
				Subresource: right.Subresource, Namespace: right.Namespace, Name: right.Name,
			}
			answer, err := kubernetes.AccessReviews().Create(ctx, question, metav1.CreateOptions{})
			if err != nil {
				return "", err
			}
			if answer.Status.Allowed {
				continue
			}
			if right.Namespace == "" {
				return fmt.Sprintf("%s %s", verb, right.Path()), nil
			}
			return fmt.Sprintf("%s %s in %s", verb, right.Path(), right.Namespace), nil
		}
	}
	return "", nil
}
