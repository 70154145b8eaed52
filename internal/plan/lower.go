package plan

import (
	"fmt"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/english"
	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// This file holds every rule for taking DNS pods away. The floor's fall, the replicas beside
// an HPA, release --restore and every replacement ask permit, and then need a confirmed plan.

// lowering asks to take a count from one value to a lower one.
type lowering struct {
	from, to int
	// theirs is the count that someone else has asked for, if any.
	theirs int
	// endsRollout is set for the eviction that lets a rollout go on, and keepsPod for a marking, which deletes nothing.
	endsRollout, keepsPod bool
}

// rule stops a lowering short.
type rule struct {
	// least returns the lowest count that the rule allows and the reason, or zero if it allows any.
	least func(*facts, lowering) (int, string)
	// code is that of the finding which says so, if the rule makes one.
	code finding.Code
}

// rules are in the order in which an operator should hear of them. --allow-shrink overrides them all.
var rules = []rule{
	{(*facts).onlyWhatItRaised, finding.HigherFloor},
	{(*facts).notUnderLocalTraffic, finding.ShrinkHeld},
	{(*facts).notFromPartialView, finding.ShrinkHeld},
	{(*facts).notByEmptySelector, finding.ShrinkHeld},
	{(*facts).notInOutage, finding.ShrinkHeld},
	{(*facts).notWithoutHost, finding.ShrinkHeld},
	{(*facts).notDuringRollout, finding.ShrinkHeld},
	{(*facts).notWithBadCorefile, finding.ShrinkHeld},
	{(*facts).oneStepAtATime, ""},
}

// whileKept is the remedy for a pod that a rule keeps. A traffic policy does not pass by itself.
func (p step) whileKept(pod Pod) string {
	if p.seen.Traffic == SameNodeOnly {
		return p.deleteByHand(pod)
	}
	return "dnsfloor goes on by itself once that is over; the other findings say how to end it"
}

// permission is how far a lowering may go and, if that is not all the way, why.
type permission struct {
	to   int
	code finding.Code
	why  string
}

// permit applies the rules. Of those that stop a lowering equally soon, the first gives the reason.
func (p *facts) permit(l lowering) permission {
	v := permission{to: l.to}
	if p.AllowShrink {
		return v
	}
	for _, r := range rules {
		if least, why := r.least(p, l); min(least, l.from) > v.to {
			v = permission{to: min(least, l.from), code: r.code, why: why}
		}
	}
	return v
}

// onlyWhatItRaised holds because whoever set a count may know of a load that dnsfloor does not.
func (p *facts) onlyWhatItRaised(l lowering) (int, string) {
	who := "someone else"
	if l.theirs >= l.from {
		who = p.writer()
	}
	return l.theirs, fmt.Sprintf("%s set the count to %d", who, l.theirs)
}

// notUnderLocalTraffic holds because nothing would bring a pod back to the Node that loses its last.
func (p *facts) notUnderLocalTraffic(l lowering) (int, string) {
	if p.seen.Traffic != SameNodeOnly {
		return 0, ""
	}
	return l.from, "under internalTrafficPolicy: Local a Node's clients cannot use another Node's pod"
}

// notFromPartialView holds because what cannot be seen may be the very reason not to.
func (p *facts) notFromPartialView(l lowering) (int, string) {
	at := slices.IndexFunc(p.seen.Forbidden, func(access Access) bool { return access != WriteBudget })
	if at < 0 {
		return 0, ""
	}
	return l.from, p.seen.Forbidden[at].denied()
}

// notByEmptySelector holds because a selector that matches nothing is more likely a typo than a small cluster.
func (p *facts) notByEmptySelector(l lowering) (int, string) {
	if !p.nodes.SelectsNone {
		return 0, ""
	}
	return l.from, fmt.Sprintf("node-selector %q matches no Node", p.settings.Policy.NodeSelector)
}

// notInOutage holds because the Nodes will all come back at once, and their pods will all need DNS.
func (p *facts) notInOutage(l lowering) (int, string) {
	if 2*p.nodes.Down <= p.nodes.All {
		return 0, ""
	}
	return l.from, fmt.Sprintf("%d of %s are NotReady", p.nodes.Down, english.Count(p.nodes.All, "Node"))
}

// notWithoutHost holds because a pod that is stopped then cannot be started again.
func (p *facts) notWithoutHost(l lowering) (int, string) {
	if p.nodes.Schedulable > 0 || p.nodes.Serving > 0 {
		return 0, ""
	}
	return l.from, "no Node can host DNS"
}

// notDuringRollout holds because Kubernetes would share the smaller count among the
// ReplicaSets, and may stop the old pods, which work, in favour of new ones that never will.
func (p *facts) notDuringRollout(l lowering) (int, string) {
	if l.endsRollout || !p.rollingOut() {
		return 0, ""
	}
	return l.from, "a rollout of " + p.seen.Target.String() + " has not finished"
}

func (p *facts) rollingOut() bool {
	current := p.seen.currentReplicaSet()
	return slices.ContainsFunc(p.seen.Pods, func(pod Pod) bool { return pod.ReplicaSet != current && !p.departed(p.seen.Nodes.Get(pod.Node)) })
}

// notWithBadCorefile holds because only the pods that run have a Corefile that works.
func (p *facts) notWithBadCorefile(l lowering) (int, string) {
	if !p.CorefileRejected || l.keepsPod {
		return 0, ""
	}
	return l.from, "the Corefile does not load, so new pods do not start"
}

// oneStepAtATime leaves the loop a whole delay in which a wrong count can show, and be undone.
// A command goes all the way, since an operator is watching.
func (p *facts) oneStepAtATime(l lowering) (int, string) {
	if p.Command {
		return 0, ""
	}
	return l.from - largestFall(l.from), "the floor falls by one step at a time"
}

// largestFall is one step down, the most by which a count falls at once: half of it, or two if that is more.
func largestFall(count int) int { return max(2, count/2) }

// policyMistake returns the reason why a deploy's policy looks like a mistake.
func (p *facts) policyMistake() (finding.Finding, bool) {
	if p.PolicyBefore == nil || p.AllowShrink || p.leavesCount {
		return finding.Finding{}, false
	}
	if p.nodes.SelectsNone {
		return p.noNodesCounted(), true
	}
	// Both policies are tried on the cluster as it is when healthy, so that an outage hides no mistake.
	before, current := p.healthyFloor(*p.PolicyBefore), p.floorBefore()
	from, to := min(current, before), max(p.healthyFloor(p.settings.Policy), p.memory.theirs(current))
	if from-to <= largestFall(from) {
		return finding.Finding{}, false
	}
	return finding.ShrinkHeld.New(
		fmt.Sprintf("the new policy would lower DNS from %d to %d, and one step is %d", from, to, largestFall(from))), true
}

// currentReplicaSet names the ReplicaSet of the Deployment's present template, or nothing if the pods
// do not tell. It goes by the Deployment's status, so that the account need not read ReplicaSets.
func (s Snapshot) currentReplicaSet() (current string) {
	status, sizes := s.Deployment.Status, s.Spread.replicaSets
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
