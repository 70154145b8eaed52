package plan

import (
	"fmt"
	"slices"
)

// This file holds every rule for taking DNS pods away. The floor's fall, the replicas beside
// an HPA, release --restore and every eviction ask permit, and then need a confirmed plan.

// lowering asks to take a count from one value to a lower one.
type lowering struct {
	from, to int
	// theirs is the count that someone else has asked for, if any.
	theirs int
	// endsRollout is set for the eviction that lets a rollout go on.
	endsRollout bool
}

// rule stops a lowering short.
type rule struct {
	// least returns the lowest count that the rule allows and the reason, or zero if it allows any.
	least func(*planner, lowering) (int, string)
	// code is that of the finding which says so, if the rule makes one.
	code Code
}

// rules are in the order in which an operator should hear of them. --allow-shrink overrides them all.
var rules = []rule{
	{(*planner).onlyWhatItRaised, HigherFloor},
	{(*planner).notFromPartialView, ShrinkHeld},
	{(*planner).notByEmptySelector, ShrinkHeld},
	{(*planner).notInOutage, ShrinkHeld},
	{(*planner).notWithoutHost, ShrinkHeld},
	{(*planner).notDuringRollout, ShrinkHeld},
	{(*planner).oneStepAtATime, ""},
}

// verdict is how far a lowering may go and, if that is not all the way, why.
type verdict struct {
	to   int
	code Code
	why  string
}

// permit applies the rules. Of those that stop a lowering equally soon, the first gives the reason.
func (p *planner) permit(l lowering) verdict {
	v := verdict{to: l.to}
	if p.AllowShrink {
		return v
	}
	for _, r := range rules {
		if least, why := r.least(p, l); min(least, l.from) > v.to {
			v = verdict{to: min(least, l.from), code: r.code, why: why}
		}
	}
	return v
}

// onlyWhatItRaised holds because whoever set a count may know of a load that dnsfloor does not.
func (p *planner) onlyWhatItRaised(l lowering) (int, string) {
	who := "someone else"
	if l.theirs >= l.from {
		who = p.writer()
	}
	return l.theirs, fmt.Sprintf("%s set the count to %d", who, l.theirs)
}

// notFromPartialView holds because what cannot be seen may be the very reason not to.
func (p *planner) notFromPartialView(l lowering) (int, string) {
	at := slices.IndexFunc(p.seen.Forbidden, func(access Access) bool { return access != WriteBudget })
	if at < 0 {
		return 0, ""
	}
	return l.from, p.seen.Forbidden[at].lacked()
}

// notByEmptySelector holds because a selector that matches nothing is a slip, and not a small cluster.
func (p *planner) notByEmptySelector(l lowering) (int, string) {
	if !p.seen.Nodes.selectsNone() {
		return 0, ""
	}
	return l.from, fmt.Sprintf("node-selector %q matches no Node", p.settings.Policy.NodeSelector)
}

// notInOutage holds because the Nodes will all come back at once, and their pods will all need DNS.
func (p *planner) notInOutage(l lowering) (int, string) {
	if 2*p.nodes.down <= p.nodes.all {
		return 0, ""
	}
	return l.from, fmt.Sprintf("%d of %s are NotReady", p.nodes.down, plural(p.nodes.all, "Node"))
}

// notWithoutHost holds because a pod that is stopped then cannot be started again.
func (p *planner) notWithoutHost(l lowering) (int, string) {
	if p.nodes.open > 0 || p.nodes.serving > 0 {
		return 0, ""
	}
	return l.from, "no Node can host DNS"
}

// notDuringRollout holds because Kubernetes would share the smaller count among the
// ReplicaSets, and may stop the old pods, which work, in favour of new ones that never will.
func (p *planner) notDuringRollout(l lowering) (int, string) {
	current := p.seen.currentReplicaSet()
	at := slices.IndexFunc(p.seen.Pods, func(pod Pod) bool { return pod.ReplicaSet != current && !p.departed(pod.Node) })
	if at < 0 || l.endsRollout {
		return 0, ""
	}
	return l.from, "a rollout of " + p.seen.Target.String() + " has not finished"
}

// oneStepAtATime leaves the loop a whole delay in which a wrong count can show, and be undone.
// A command goes all the way, since an operator is watching.
func (p *planner) oneStepAtATime(l lowering) (int, string) {
	if p.Command {
		return 0, ""
	}
	return l.from - step(l.from), "the floor falls by one step at a time"
}

// step is the most by which a count falls at once: half of it, or two if that is more.
func step(count int) int { return max(2, count/2) }

// slip returns the reason why a deploy's policy looks like a mistake.
func (p *planner) slip() (Finding, bool) {
	if p.PolicyBefore == nil || p.AllowShrink {
		return Finding{}, false
	}
	if p.seen.Nodes.selectsNone() {
		return p.noNodesCounted(), true
	}
	// Both policies are tried on the cluster as it is when healthy, so that an outage hides no slip.
	before, held := p.healthyFloor(*p.PolicyBefore), p.heldBefore()
	from, to := min(held, before), max(p.healthyFloor(p.settings.Policy), p.memory.theirs(held))
	if from-to <= step(from) {
		return Finding{}, false
	}
	return ShrinkHeld.Finding(
		fmt.Sprintf("the new policy would lower DNS from %d to %d, and one step is %d", from, to, step(from)),
		"check the manifest and, if you mean it, add --allow-shrink"), true
}

// currentReplicaSet names the ReplicaSet of the Deployment's present template, or nothing if the pods
// do not tell. It goes by the Deployment's status, so that the account need not read ReplicaSets.
func (o Observation) currentReplicaSet() (current string) {
	status, sizes := o.Deployment.Status, o.Spread.replicaSets
	for name, size := range sizes {
		if size == int(status.UpdatedReplicas) || (len(sizes) == 1 && status.Replicas <= status.UpdatedReplicas) {
			if current != "" {
				return ""
			}
			current = name
		}
	}
	return current
}
