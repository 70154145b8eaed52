package plan

import (
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// write turns a sizing into actions. The memory always goes first, or with the value.
func (p *planner) write(s sizing) {
	if s.backingOff {
		return
	}
	s.memory.Version = p.in.Version
	writesFloor := s.value != s.held || p.createsHPA() || p.outdates(s)
	switch {
	case !p.underHPA():
		if writesFloor || p.marksFloor(s) {
			p.Actions = append(p.Actions, marking(p.writeFloor(s), p.defended(s)))
		}
	case writesFloor:
		p.Actions = append(p.Actions, p.writeFloor(s))
		p.Actions = append(p.Actions, p.writeDeployment(s, nil)...)
		p.Actions = append(p.Actions, p.seen.forgetDeployment("the HPA holds it now", MemoryAnnotation)...)
	case s.repairsDeployment:
		// Whoever has just written the Deployment may be about to replace the HPA, which fails if that changes meanwhile.
		p.Actions = append(p.Actions, p.writeDeployment(s, &s.memory)...)
	default:
		p.Actions = append(p.Actions, p.writeDeployment(s, nil)...)
		if onHPA, _ := MemoryOn(p.seen.HPA()); p.seen.withLastRepair(onHPA) == onHPA {
			p.Actions = append(p.Actions, p.seen.forgetDeployment("the HPA holds it now", MemoryAnnotation)...)
		}
	}
	if own := p.seen.ownHPA(); own != nil && own != p.seen.HPA() {
		p.Actions = append(p.Actions, p.seen.deleteOwnHPA("the HPA "+p.seen.HPA().Name+" scales the same Deployment"))
	}
	p.Actions = append(p.Actions, p.seen.disown(p.Actions)...)
}

// outdates reports whether the memory must replace that on the object which holds the floor. A newer generation
// is no reason by itself. A newer epoch is, so that members of the old one stop; and so is a take-over.
func (p *planner) outdates(s sizing) bool {
	stored, _ := MemoryOn(p.seen.holder())
	stored = p.seen.withLastRepair(stored)
	if s.repairsDeployment && p.underHPA() {
		stored.Repairs, stored.Scaled = s.memory.Repairs, s.memory.Scaled
	}
	s.memory.Version = stored.Version
	return s.memory != stored || stored.Version.Epoch != p.in.Version.Epoch || p.in.Version.Before(stored.Version)
}

// marksFloor reports whether FloorAnnotation must change.
func (p *planner) marksFloor(s sizing) bool {
	return p.seen.Deployment.Annotations[FloorAnnotation] != strconv.Itoa(p.defended(s))
}

// marking has a patch of the Deployment set FloorAnnotation too.
func marking(action Action, floor int) Action {
	if patch, ok := action.Write.(PatchDeployment); ok {
		patch.Floor = floor
		action.Write = patch
	}
	return action
}

func (p *planner) writeFloor(s sizing) Action {
	if p.createsHPA() {
		return p.createHPA(s)
	}
	if s.value == s.held {
		return p.seen.note(s.memory, "the floor of "+strconv.Itoa(p.Floor), "any member can then carry on from here")
	}
	return p.seen.setFloor(s.kind, s.value, s.memory, s.why)
}

// setFloor writes a value and the memory to the object that holds the floor.
func (o Observation) setFloor(kind Kind, value int, memory Memory, why string) Action {
	hpa := o.HPA()
	if hpa == nil {
		return o.setReplicas(kind, value, &memory, why)
	}
	if value > int(hpa.Spec.MaxReplicas) {
		memory.WroteMax = value
	}
	return o.setBounds(kind, value, max(value, int(hpa.Spec.MaxReplicas)), memory, why)
}

// note writes the memory alone.
func (o Observation) note(memory Memory, what, why string) Action {
	return Action{
		Kind: Bookkeeping, Summary: "Note " + what + " in dnsfloor's annotation", Change: Change{Why: why},
		Write: o.setFloor(Bookkeeping, o.Held(), memory, why).Write,
	}
}

// writeDeployment sets the replicas and FloorAnnotation of a Deployment whose HPA holds the floor.
func (p *planner) writeDeployment(s sizing, memory *Memory) []Action {
	switch floor := p.defended(s); {
	case s.replicas != s.replicasNow:
		return []Action{marking(p.writeReplicas(s, memory), floor)}
	case !p.marksFloor(s), p.scalePending(s.memory.Scaled): // Any write would make the pending one look overtaken.
		return nil
	default:
		return []Action{{
			Kind: Bookkeeping, Summary: fmt.Sprintf("Note the floor of %d on Deployment %s", floor, p.seen.Target),
			Change: Change{Why: "an admission policy reads it there"},
			Write:  PatchDeployment{ResourceVersion: p.seen.Deployment.ResourceVersion, Floor: floor, Memory: memory},
		}}
	}
}

func (p *planner) writeReplicas(s sizing, memory *Memory) Action {
	kind, why := ReplicasSet, "the HPA would take 15 s"
	switch {
	case s.replicas < s.replicasNow:
		why = "they were there for the floor, and an HPA without metrics never shrinks"
	case s.kind == FloorRestored && s.value == s.held:
		kind, why = s.kind, s.why
	case s.replicasNow == 0:
		why = "an HPA leaves a Deployment at 0 alone"
	}
	return p.seen.setReplicas(kind, s.replicas, memory, why)
}

func (o Observation) setBounds(kind Kind, low, high int, memory Memory, why string) Action {
	hpa := o.HPA()
	action := setting(kind, "minReplicas of HPA "+hpa.Namespace+"/"+hpa.Name, o.Held(), low, why)
	if was := int(hpa.Spec.MaxReplicas); was != high {
		action.Summary += fmt.Sprintf(", and maxReplicas from %d to %d", was, high)
		action.Why += fmt.Sprintf("; maxReplicas was %d", was)
	}
	action.Write = PatchHPA{Name: hpa.Name, ResourceVersion: hpa.ResourceVersion, Min: low, Max: high, Memory: memory}
	return action
}

func (o Observation) setReplicas(kind Kind, replicas int, memory *Memory, why string) Action {
	action := setting(kind, "replicas of Deployment "+o.Target.String(), o.Replicas(), replicas, why)
	action.Write = PatchDeployment{ResourceVersion: o.Deployment.ResourceVersion, Replicas: replicas, Memory: memory}
	return action
}

func setting(kind Kind, what string, from, to int, why string) Action {
	verb := "Raise"
	if to < from {
		verb = "Lower"
	}
	return Action{
		Kind:    kind,
		Lowers:  to < from,
		Summary: fmt.Sprintf("%s %s from %d to %d", verb, what, from, to),
		Change:  Change{What: what, From: strconv.Itoa(from), To: strconv.Itoa(to), Why: why},
	}
}

// forgetDeployment removes those of the annotations that the Deployment has.
func (o Observation) forgetDeployment(why string, annotations ...string) []Action {
	annotations = slices.DeleteFunc(annotations, func(key string) bool { return !metav1.HasAnnotation(o.Deployment.ObjectMeta, key) })
	if len(annotations) == 0 {
		return nil
	}
	return []Action{forgetting(o.Deployment, "Deployment", ForgetDeployment{Annotations: annotations}, why)}
}

func forgetting(object metav1.Object, kind string, write Write, why string) Action {
	summary := fmt.Sprintf("Remove dnsfloor's annotations from %s %s/%s", kind, object.GetNamespace(), object.GetName())
	return Action{Kind: Bookkeeping, Summary: summary, Change: Change{Why: why}, Write: write}
}

// disown gives up the fields that dnsfloor owns, or will own after the actions.
// Server-side apply, and so Helm 4, refuses to change a field that another manager owns.
func (o Observation) disown(actions []Action) []Action {
	hpa := o.HPA()
	ownsHPA, ownsDeployment := hpa != nil && ownsSpec(hpa), ownsSpec(o.Deployment)
	for _, action := range actions {
		switch write := action.Write.(type) {
		case PatchHPA:
			ownsHPA = ownsHPA || write.Min != o.Held() || write.Max != int(hpa.Spec.MaxReplicas)
		case PatchDeployment:
			ownsDeployment = ownsDeployment || (write.Replicas != 0 && write.Replicas != o.Replicas())
		}
	}

	var disowning []Action
	add := func(what string, write Write) {
		disowning = append(disowning, Action{
			Kind: Bookkeeping, Summary: "Give up field ownership of " + what, Write: write,
			Change: Change{Why: "so that Helm can still upgrade it"},
		})
	}
	if ownsHPA && !o.owns(hpa) {
		add("HPA "+hpa.Namespace+"/"+hpa.Name, DisownHPA{Name: hpa.Name})
	}
	if ownsDeployment {
		add("Deployment "+o.Target.String(), DisownDeployment{})
	}
	return disowning
}

// ownsSpec is false where dnsfloor is the only manager: the API server keeps the last entry whatever it is asked.
func ownsSpec(object metav1.Object) bool {
	entries := object.GetManagedFields()
	return len(entries) > 1 && slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == Manager && len(specFields(entry)) > 0
	})
}
