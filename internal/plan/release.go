package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Release plans the end of management: what dnsfloor created goes, and its
// memory goes last, so that a release that was cut short can be run again.
func Release(in Intent, seen Observation, occasion Occasion, restore bool) Plan {
	p := newPlanner(in, seen, occasion)
	p.Floor, p.Amended, p.Intent.Sizing = seen.Held(), in.Sizing != nil, nil
	if seen.Paused() {
		p.refuse(paused(seen.Target))
		return p.Plan
	}
	if rival, found := seen.Rival(in); found {
		// What is there is the rival's. Another cluster can stop managing DNS, but a member that was left behind would only seem to.
		if rival.Cluster == in.Cluster {
			p.refuse(rival.Refusal(in, seen.Target))
		}
		return p.Plan
	}

	for _, access := range []Access{WatchBudgets, WriteBudget} {
		if !seen.May(access) {
			p.find(AccountOutdated.Finding(access.lacked()+", so "+seen.budgetName()+" is left behind, if it exists", "delete it with kubectl"))
		}
	}

	memory, remembered := seen.recall(in)
	const why = "DNS is released"
	memory.Version = in.Version // A member that has not heard of the release sees from this that it is behind.
	if seen.Deployment != nil && remembered && restore {
		p.Floor = max(1, memory.Found.Replicas)
		if hpa := seen.HPA(); hpa != nil && !seen.owns(hpa) && memory.Found.Max != 0 {
			p.Floor = max(1, memory.Found.Min)
		}
		actions := seen.restore(memory, p.Floor)
		if refusal, refused := p.refusesRestore(actions, memory); refused {
			p.refuse(refusal)
			return p.Plan
		}
		p.Actions = actions
	}
	if stored, stamped := seen.Memory(); stamped && len(p.Actions) == 0 && stored.Version.Before(in.Version) {
		p.Actions = append(p.Actions, seen.note(memory, "the release", "so that every member hears of it"))
	}
	p.Actions = append(p.Actions, seen.deleteOwnBudget(why)...)
	if seen.Deployment != nil {
		p.Actions = append(p.Actions, seen.disown(p.Actions)...)
		p.Actions = append(p.Actions, seen.forgetDeployment(why, FloorAnnotation, PausedAnnotation, MemoryAnnotation)...)
	}
	for _, hpa := range seen.foreignHPAs() {
		if metav1.HasAnnotation(hpa.ObjectMeta, MemoryAnnotation) {
			p.Actions = append(p.Actions, forgetting(hpa, "HPA", ForgetHPA{Name: hpa.Name}, why))
		}
	}
	if seen.ownHPA() != nil {
		p.Actions = append(p.Actions, seen.deleteOwnHPA(why))
	}
	return p.Plan
}

// refusesRestore asks the rules for lowering. It refuses the whole release, after which the count first found would be forgotten.
func (p *planner) refusesRestore(actions []Action, memory Memory) (Finding, bool) {
	for _, action := range actions {
		if !action.Lowers {
			continue
		}
		p.nodes = p.countNodes(p.settings.Policy, notReadyGrace)
		held := p.seen.Held()
		l := lowering{from: held, to: p.Floor, theirs: memory.theirs(held)}
		if patch, ok := action.Write.(PatchDeployment); ok && p.seen.HPA() != nil {
			replicas := p.seen.Replicas()
			l = lowering{from: replicas, to: patch.Replicas, theirs: memory.theirReplicas(replicas, held)}
		}
		if allowed := p.permit(l); allowed.to != l.to {
			return allowed.code.Finding(fmt.Sprintf("DNS would fall from %d to %d, but %s", l.from, l.to, allowed.why),
				"release without --restore or, if you mean it, add --allow-shrink"), true
		}
	}
	return Finding{}, false
}

// restore puts back the counts first found, though never zero replicas.
func (o Observation) restore(memory Memory, floor int) []Action {
	const why = "the count that dnsfloor first found"
	kind := FloorLowered
	if floor > o.Held() {
		kind = FloorRaised
	}
	hpa := o.HPA()
	if hpa == nil {
		if o.Replicas() == floor {
			return nil
		}
		return []Action{o.setReplicas(kind, floor, &memory, why)}
	}

	var actions []Action
	high := int(hpa.Spec.MaxReplicas)
	if memory.Found.Max != 0 && !o.owns(hpa) && high == memory.WroteMax {
		high = memory.Found.Max
	}
	if high = max(high, floor); o.Held() != floor || high != int(hpa.Spec.MaxReplicas) {
		actions = append(actions, o.setBounds(kind, floor, high, memory, why))
	}
	replicas := max(floor, memory.Found.Replicas)
	stuck := o.owns(hpa) || (!measures(hpa) && o.Replicas() == memory.Scaled.To)
	if (stuck && o.Replicas() != replicas) || o.Replicas() < floor {
		actions = append(actions, o.setReplicas(ReplicasSet, replicas, nil, why))
	}
	return actions
}
