// Package rights lists what the daemon's account may do in Kubernetes, and asks
// an API server whether a client may do it.
package rights

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/intent"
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

// ToHoldFloor returns the rights without which no floor can be held. Every account has had them. A later
// release must add nothing here, since it has to work with the account that an earlier one made.
func ToHoldFloor(target intent.Target) []Right {
	namespace := target.Namespace
	return []Right{
		{Verbs: follow(), Resource: "nodes"},
		{Verbs: read(), Group: "apps", Resource: "deployments", Namespace: namespace},
		{Verbs: []string{"patch"}, Group: "apps", Resource: "deployments", Namespace: namespace, Name: target.Deployment},
		{Verbs: append(read(), "patch"), Group: "autoscaling", Resource: "horizontalpodautoscalers", Namespace: namespace},
		{Verbs: read(), Group: "policy", Resource: "poddisruptionbudgets", Namespace: namespace},
		{Verbs: read(), Resource: "pods", Namespace: namespace},
	}
}

func read() []string { return []string{"get", "list", "watch"} }

func follow() []string { return []string{"list", "watch"} }

// ToSize returns all the rights to observe and size a target. They are as narrow as
// RBAC can make them; an admission policy narrows each write further.
func ToSize(c intent.Connection) []Right {
	namespace, own := c.Target.Namespace, c.Target.OwnName()
	rights := slices.Concat(ToHoldFloor(c.Target), []Right{
		{Verbs: read(), Group: "discovery.k8s.io", Resource: "endpointslices", Namespace: metav1.NamespaceDefault, Name: APIServers},
		{Verbs: []string{"create"}, Group: "autoscaling", Resource: "horizontalpodautoscalers", Namespace: namespace},
		{Verbs: []string{"delete"}, Group: "autoscaling", Resource: "horizontalpodautoscalers", Namespace: namespace, Name: own},
		{Verbs: []string{"create"}, Group: "policy", Resource: "poddisruptionbudgets", Namespace: namespace},
		{Verbs: []string{"patch", "delete"}, Group: "policy", Resource: "poddisruptionbudgets", Namespace: namespace, Name: own},
		{Verbs: []string{"create"}, Resource: "pods", Subresource: "eviction", Namespace: namespace},
		{Verbs: []string{"patch", "update"}, Resource: "pods", Subresource: "status", Namespace: namespace},
		{Verbs: []string{"create"}, Resource: "events", Namespace: namespace},
	})
	for _, other := range c.AutoscalerNamespaces {
		rights = append(rights, Right{Verbs: follow(), Group: "apps", Resource: "deployments", Namespace: other})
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
