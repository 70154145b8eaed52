package plan

// Release plans the end of management: what dnsfloor created goes, and its
// memory goes last, so that a release that was cut short can be run again.
func Release(in Intent, seen Observation, restore bool) Plan {
	p := Plan{Intent: in, Floor: seen.Held(), Amended: in.Sizing != nil}
	p.Intent.Sizing = nil
	if seen.Paused() {
		p.refuse(paused(seen.Target))
		return p
	}
	memory, remembered := seen.recall(in)
	if remembered && memory.Cluster != in.Cluster {
		return p // Another cluster has taken over, and what is there is its own.
	}

	const why = "DNS is released"
	memory.Version = in.Version // A member that has not heard of the release sees from this that it is behind.
	if seen.Deployment != nil && remembered && restore {
		p.Floor = max(1, memory.Found.Replicas)
		if hpa := seen.HPA(); hpa != nil && !seen.owns(hpa) && memory.Found.Max != 0 {
			p.Floor = max(1, memory.Found.Min)
		}
		p.Actions = seen.restore(memory, p.Floor)
	}
	if stored, stamped := seen.Memory(); stamped && len(p.Actions) == 0 && stored.Version.Before(in.Version) {
		p.Actions = append(p.Actions, seen.note(memory, "the release", "so that every member hears of it"))
	}
	p.Actions = append(p.Actions, seen.deleteOwnBudget(why)...)
	if seen.Deployment != nil {
		p.Actions = append(p.Actions, seen.disown(p.Actions)...)
		if _, resumed := seen.Deployment.Annotations[PausedAnnotation]; resumed {
			p.Actions = append(p.Actions, Action{
				Kind: Bookkeeping, Summary: "Remove the mark of a resume from Deployment " + seen.Target.String(), Change: Change{Why: why}, Write: ForgetPause{},
			})
		}
		p.Actions = append(p.Actions, seen.forgetDeployment(why)...)
	}
	for _, hpa := range seen.foreignHPAs() {
		p.Actions = append(p.Actions, forgetting(hpa, "HPA", ForgetHPA{Name: hpa.Name}, why)...)
	}
	if seen.ownHPA() != nil {
		p.Actions = append(p.Actions, seen.deleteOwnHPA(why))
	}
	return p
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
