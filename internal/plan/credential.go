package plan

import (
	"fmt"

	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// Connection describes the daemon's account in Kubernetes, and holds no secret.
type Connection struct {
	Target Target `json:"target"`
	Server string `json:"server"`
	// Account is the service account's name, in the target's namespace.
	Account string `json:"account"`
	// Secret names the Secret whose deletion revokes the token.
	Secret string `json:"secret"`
	// AutoscalerNamespaces are the other namespaces where a cluster-proportional-autoscaler for the target was found.
	AutoscalerNamespaces []string `json:"autoscaler_namespaces,omitempty"`
	// MutatingPolicy is set when connect installed the admission policy that holds others' writes at the floor.
	MutatingPolicy bool `json:"mutating_policy,omitempty"`
	// KubernetesUID is that of the namespace kube-system, and tells one Kubernetes cluster from another. The first release stored none.
	KubernetesUID string `json:"kubernetes_uid,omitempty"`
	// MaxReplicas is the most to which the account may raise a count. Zero, as the first release stored, means no limit.
	MaxReplicas int `json:"max_replicas,omitempty"`
	// Rival held the target when an administrator made the credential. It is the only one that the credential may take over from.
	Rival Claim `json:"rival,omitzero"`
}

// AccountMaxReplicas is the limit that an account needs: no floor of the policy is higher
// in a cluster of this size, and under the default policy none is until it has grown many times over.
func AccountMaxReplicas(rules policy.Policy, nodes int) int {
	const perNode = 10
	return max(ownMaxReplicas, perNode*nodes, rules.Min, rules.Max)
}

// Credential lets the daemon size one target.
type Credential struct {
	Connection
	// OtherServers are the API servers that Kubernetes listed when the credential was made.
	OtherServers  []string `json:"other_servers,omitempty"`
	TLSServerName string   `json:"tls_server_name,omitempty"`
	CA            []byte   `json:"ca,omitempty"`
	Token         string   `json:"token"`
}

// keepWithinAccount stops a rise at the account's limit, since a write beyond it would be refused
// whole. It lowers nothing, and warns from half the limit, so that a growing cluster need never meet it.
func (p *planner) keepWithinAccount() {
	if p.in.Credential == nil || p.in.Credential.MaxReplicas == 0 {
		return
	}
	const remedy = `run "dnsfloor connect", which fits that limit to the cluster and the manifest`
	limit := p.in.Credential.MaxReplicas
	switch most := max(limit, p.seen.Held()); {
	case p.Floor > most:
		p.find(AccountOutdated.Finding(fmt.Sprintf("the floor should be %d, but dnsfloor's account may raise DNS only to %d replicas", p.Floor, limit), remedy))
		p.Floor, p.Reason = most, "the most that dnsfloor's account may set"
	case 2*p.Floor > limit && AccountMaxReplicas(p.settings.Policy.Policy, len(p.seen.Nodes.entries)) > limit:
		p.find(AccountOutdated.Finding(fmt.Sprintf("the floor is %d, and dnsfloor's account may raise DNS only to %d replicas", p.Floor, limit), remedy))
	}
}
