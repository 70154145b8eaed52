package plan

import (
	"fmt"
	"slices"
)

// Access is something that dnsfloor's account may lack, and still raise and repair the floor.
type Access string

// Each completes "the account may not".
const (
	WatchPods        Access = "watch the DNS pods"
	WatchBudgets     Access = "watch PodDisruptionBudgets"
	WatchAutoscalers Access = "watch the namespace of cluster-proportional-autoscaler"
	WriteBudget      Access = "write its PodDisruptionBudget"
)

// May reports whether Kubernetes allows an access, as far as is known.
func (o Observation) May(access Access) bool { return !slices.Contains(o.Forbidden, access) }

func (a Access) lacked() string { return fmt.Sprintf("dnsfloor's account may not %s", a) }

func (a Access) finding(consequence string) Finding {
	return AccountOutdated.Finding(a.lacked()+", so "+consequence, `run "dnsfloor connect"`)
}

// findForbidden says what is left undone for want of a right.
func (p *planner) findForbidden() {
	for _, access := range p.seen.Forbidden {
		if access == WriteBudget {
			p.find(access.finding("that stays as it is"))
		} else {
			p.find(access.finding("what depends on that is left undone, and nothing is lowered or evicted"))
		}
	}
}
