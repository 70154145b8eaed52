package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Release plans the end of management: what dnsfloor created goes, and its
// memory goes last, so that a release that was cut short can be run again.
func Release(in intent.Intent, seen Snapshot, request Request, restore bool) (p Plan) {
	p.Floor, p.Unsized = seen.CurrentFloor(), !bool(in.Settings().Sizing)
	if seen.Paused() && !request.DespitePause {
		return p.refused(paused(seen.Target))
	}
	if rival, found := seen.Rival(in); found {
		// What is there is the rival's. Another cluster can stop managing DNS, but a member that was left behind would only seem to.
		if rival.Cluster == in.Cluster {
			return p.refused(rival.Refusal(in, seen.Target))
		}
		return p
	}

	for _, access := range []Access{WatchBudgets, WriteBudget} {
		if !seen.May(access) {
			p.Findings = append(p.Findings, finding.AccountOutdated.New(access.denied()+", so "+seen.budgetName()+" is left behind, if it exists", "delete it with kubectl"))
		}
	}

	memory, remembered := seen.lastMemory(in)
	const why = "DNS is released"
	memory.Version = in.Version // A member that has not heard of the release sees from this that it is behind.
	p.Unsized, memory.Unsized = p.Unsized || memory.Unsized, false
	if seen.Deployment != nil && remembered && restore && !p.Unsized {
		p.Floor = max(1, memory.Original.Replicas)
		if hpa := seen.HPA(); hpa != nil && !seen.owns(hpa) && memory.Original.Max != 0 {
			p.Floor = max(1, memory.Original.Min)
		}
		actions := seen.restore(memory, p.Floor)
		if refusal, refused := newFacts(in, seen, request).refusesRestore(actions, memory, p.Floor); refused {
			return p.refused(refusal)
		}
		p.Actions = actions
	}
	if stored, annotated := seen.Memory(); annotated && len(p.Actions) == 0 && stored.Version.Before(in.Version) {
		p.Actions = append(p.Actions, withoutCounts(seen.writeMemory(memory, "the release", "so that every member hears of it")))
	}
	p.Actions = append(p.Actions, seen.deleteOwnBudget(why)...)
	if seen.Deployment != nil {
		p.Actions = append(p.Actions, seen.disown(p.Actions)...)
		p.Actions = append(p.Actions, seen.forgetDeployment(why, intent.FloorAnnotation, intent.PausedAnnotation, intent.MemoryAnnotation)...)
	}
	for _, hpa := range seen.foreignHPAs() {
		if metav1.HasAnnotation(hpa.ObjectMeta, intent.MemoryAnnotation) {
			p.Actions = append(p.Actions, annotationRemoval(hpa, "HPA", ForgetHPA{Name: hpa.Name}, why))
		}
	}
	if seen.ownHPA() != nil {
		p.Actions = append(p.Actions, seen.deleteOwnHPA(why))
	}
	return p
}

// refusesRestore asks the rules for lowering. It refuses the whole release, after which the count first found would be forgotten.
func (p *facts) refusesRestore(actions []Action, memory Memory, floor int) (finding.Finding, bool) {
	for _, action := range actions {
		if !action.Lowers {
			continue
		}
		current := p.seen.CurrentFloor()
		l := lowering{from: current, to: floor, theirs: memory.theirs(current)}
		if patch, ok := action.Write.(PatchDeployment); ok && p.seen.HPA() != nil {
			replicas := p.seen.Replicas()
			l = lowering{from: replicas, to: patch.Replicas, theirs: memory.theirReplicas(replicas, current)}
		}
		if allowed := p.permit(l); allowed.to != l.to {
			return allowed.code.New(fmt.Sprintf("DNS would fall from %d to %d, but %s", l.from, l.to, allowed.why),
				"release without --restore or, if you mean it, add --allow-shrink"), true
		}
	}
	return finding.Finding{}, false
}

// restore puts back the counts first found, though never zero replicas.
func (s Snapshot) restore(memory Memory, floor int) []Action {
	const why = "the count that dnsfloor first found"
	kind := FloorLowered
	if floor > s.CurrentFloor() {
		kind = FloorRaised
	}
	hpa := s.HPA()
	if hpa == nil {
		if s.Replicas() == floor {
			return nil
		}
		return []Action{s.setReplicas(kind, floor, &memory, why)}
	}

	var actions []Action
	high := int(hpa.Spec.MaxReplicas)
	if memory.Original.Max != 0 && !s.owns(hpa) && high == memory.WroteMax {
		high = memory.Original.Max
	}
	if high = max(high, floor); s.CurrentFloor() != floor || high != int(hpa.Spec.MaxReplicas) {
		actions = append(actions, s.setBounds(kind, floor, high, memory, why))
	}
	replicas := max(floor, memory.Original.Replicas)
	stuck := s.owns(hpa) || (!hasMetrics(hpa) && s.Replicas() == memory.Scaled.To)
	if (stuck && s.Replicas() != replicas) || s.Replicas() < floor {
		actions = append(actions, s.setReplicas(ReplicasSet, replicas, nil, why))
	}
	return actions
}
