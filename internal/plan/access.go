package plan

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan/policy"
)

// Access is something that dnsfloor's account may lack, and still raise and repair the floor.
type Access string

// Each completes "the account may not".
const (
	WatchPods        Access = "watch the DNS pods"
	WatchBudgets     Access = "watch PodDisruptionBudgets"
	WatchServices    Access = "watch Services"
	WatchAutoscalers Access = "watch the namespace of cluster-proportional-autoscaler"
	WriteBudget      Access = "write its PodDisruptionBudget"
)

// May reports whether Kubernetes allows an access, as far as is known.
func (s Snapshot) May(access Access) bool { return !slices.Contains(s.Forbidden, access) }

func (a Access) denied() string { return fmt.Sprintf("dnsfloor's account may not %s", a) }

func (a Access) finding(consequence string) finding.Finding {
	return finding.AccountOutdated.New(a.denied() + ", so " + consequence)
}

// reportForbidden says what is left undone for want of a right.
func (p step) reportForbidden() {
	for _, access := range p.seen.Forbidden {
		if access == WriteBudget {
			p.report(access.finding("that stays as it is"))
		} else {
			p.report(access.finding("what depends on that is left undone, and nothing is lowered or evicted"))
		}
	}
}

// AccountMaxReplicas is the limit that an account needs: no floor of the policy is higher
// in a cluster of this size, and under the default policy none is until it has grown many times over.
func AccountMaxReplicas(rules policy.Policy, nodes int) int {
	const perNode = 10
	return max(ownMaxReplicas, perNode*nodes, rules.Min, rules.Max)
}

// accountLimit is the most replicas that the account may set, or zero if nothing limits it.
func (p *facts) accountLimit() int {
	return ptr.Deref(p.in.Credential, intent.Credential{}).MaxReplicas
}

// keepWithinAccount stops a rise at the account's limit, since a write beyond it would be refused
// whole. It lowers nothing, and warns from half the limit, so that a growing cluster need never meet it.
func (p step) keepWithinAccount(d Derivation) Derivation {
	limit := p.accountLimit()
	if limit == 0 {
		return d
	}
	switch most := max(limit, p.seen.CurrentFloor()); {
	case d.Floor > most:
		p.report(finding.AccountOutdated.New(fmt.Sprintf("the floor should be %d, but dnsfloor's account may raise DNS only to %d replicas", d.Floor, limit)))
		d.Floor, d.Reason = most, "the most that dnsfloor's account may set"
	case 2*d.Floor > limit && AccountMaxReplicas(p.settings.Policy.Policy, p.seen.Nodes.Len()) > limit:
		p.report(finding.AccountOutdated.New(fmt.Sprintf("the floor is %d, and dnsfloor's account may raise DNS only to %d replicas", d.Floor, limit)))
	}
	return d
}
