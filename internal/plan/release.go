package plan

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Release plans the end of management: what dnsfloor created goes, and its
// memory goes last, so that a release that was cut short can be run again. It is all one part.
func Release(in intent.Intent, seen Snapshot, request Request, restore bool) (p Plan) {
	p.Floor, p.Unsized = seen.CurrentFloor(), !bool(in.Settings().Sizing)
	if seen.Paused() && !request.DespitePause {
		return p.refused(seen.Pause())
	}
	if rival, found := seen.Rival(in); found {
		// What is there is the other owner's. Another cluster can stop managing DNS, but a member that was left behind would only seem to.
		if rival.Cluster == in.Cluster {
			return p.refused(rival.Refusal(in, seen.Target))
		}
		return p
	}

	for _, access := range []Access{WatchBudgets, WriteBudget} {
		if !seen.May(access) {
			p.Findings = append(p.Findings, finding.AccountOutdated.New(access.denied()+", so "+seen.budgetName()+" is left behind, if it exists").Advise("delete it with kubectl"))
		}
	}

	memory, remembered := seen.lastMemory(in)
	const why = "DNS is released"
	memory.Version = in.Version // A member that has not heard of the release sees from this that it is behind.
	p.Unsized, memory.Unsized = p.Unsized || memory.Unsized, false
	if seen.Deployment != nil && remembered {
		to, reason, refusal := step{newFacts(in, seen, request), &p.Notes}.sizeToLeave(memory, restore && !p.Unsized)
		if refusal != nil {
			return p.refused(*refusal)
		}
		p.Floor, p.Actions = to.floor(), seen.resize(to, memory, reason)
	}
	if stored, annotated := seen.Memory(); annotated && len(p.Actions) == 0 && stored.Version.Before(in.Version) {
		p.Actions = append(p.Actions, seen.writeMemory(memory, "the release", "so that every member hears of it"))
	}
	p.Actions = append(p.Actions, seen.deleteOwnBudget(SizePart, why)...)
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
	if seen.Deployment != nil {
		p.Actions = step{newFacts(in, seen, request), &p.Notes}.leavingFirst(p.Actions)
	}
	return p
}

// sizeToLeave is the counts without an added replica or, to restore them, those first found.
func (p step) sizeToLeave(memory Memory, restore bool) (to Size, why string, refusal *finding.Finding) {
	base := p.withoutAdded()
	to, why = base.seen.size(), givenBack
	if restore {
		to, why = base.seen.restored(memory), "the count that dnsfloor first found"
		if f, refused := base.refusesRestore(memory, to); refused {
			return to, why, &f
		}
	}
	if memory.Replacing() && !p.mayGiveBack() {
		to = p.seen.size()
	}
	return to, why, nil
}

// refusesRestore asks the rules for lowering. It refuses the whole release, after which the count first found would be forgotten.
func (p *facts) refusesRestore(memory Memory, to Size) (finding.Finding, bool) {
	now := p.seen.size()
	falls := []lowering{{from: now.floor(), to: to.floor(), theirs: memory.theirs(now.floor())}}
	if p.seen.HPA() != nil {
		falls = append(falls, lowering{from: now.Replicas, to: to.Replicas, theirs: memory.theirReplicas(now.Replicas, now.Min)})
	}
	for _, l := range falls {
		if allowed := p.permit(l); allowed.to != l.to {
			return allowed.code.New(fmt.Sprintf("DNS would fall from %d to %d, but %s", l.from, l.to, allowed.why)).Advise(
				"release without --restore or, if you mean it, add --allow-shrink"), true
		}
	}
	return finding.Finding{}, false
}

// restored is the counts first found, though never zero replicas.
func (s Snapshot) restored(memory Memory) Size {
	found, hpa, to := memory.Original, s.HPA(), s.size()
	if hpa == nil {
		return Size{Replicas: max(1, found.Replicas)}
	}
	if to.Min = max(1, found.Replicas); found.Max != 0 && !s.owns(hpa) {
		if to.Min = max(1, found.Min); to.Max == memory.WroteMax {
			to.Max = found.Max
		}
	}
	if stuck := s.owns(hpa) || (!hasMetrics(hpa) && to.Replicas == memory.Scaled.To); stuck || to.Replicas < to.Min {
		to.Replicas = found.Replicas
	}
	return to.atLeast(to.Min)
}

// resize writes those counts that differ.
func (s Snapshot) resize(to Size, memory Memory, why string) (actions []Action) {
	now, kind := s.size(), FloorLowered
	if to.floor() > now.floor() {
		kind = FloorRaised
	}
	if to.floor() != now.floor() || to.Max != now.Max {
		actions = append(actions, s.setFloor(kind, to, memory, why))
	}
	if s.HPA() != nil && to.Replicas != now.Replicas {
		actions = append(actions, s.setReplicas(ReplicasSet, to.Replicas, nil, why))
	}
	return actions
}
