package plan

import (
	"fmt"
	"time"
)

// sizing is the wanted state of the floor, the replicas and the memory.
type sizing struct {
	// held is the floor in force, and value the one to put in force.
	held, value int
	// replicasNow is the Deployment's count, and replicas the one to set beside an HPA.
	replicasNow, replicas int
	memory                Memory

	kind Kind
	why  string
	// backingOff forbids even bookkeeping, which the other writer may be undoing too.
	backingOff bool
}

func (s sizing) moves() bool { return s.value != s.held || s.replicas != s.replicasNow }

// size decides the floor to put in force: up at once, down with care.
func (p *planner) size() sizing {
	held, replicas := p.seen.Held(), p.seen.Replicas()
	memory, known := p.seen.recall(p.in)
	if !known {
		memory = Memory{Wrote: p.Floor, Found: Found{Replicas: replicas}}
	}
	exact := p.Exact || (known && memory.Cluster != p.in.Cluster)
	memory.Cluster = p.in.Cluster
	if hpa := p.seen.HPA(); hpa != nil && !p.seen.owns(hpa) && memory.Found.Max == 0 {
		memory.Found.Min, memory.Found.Max = held, int(hpa.Spec.MaxReplicas)
	}
	if p.Intent.Sizing.Standby {
		memory.Wrote = held // What the autoscaler left is now dnsfloor's to lower.
	}
	if p.createsHPA() {
		held = memory.Wrote // The replicas are about to be an HPA's, and say nothing of the floor.
	}
	if _, stamped := p.seen.Memory(); !stamped {
		p.confirmed() // The annotation may be gone because of a release that this member has not heard of.
	}

	s := sizing{held: held, value: held, replicasNow: replicas, replicas: replicas, memory: memory, kind: FloorRaised, why: p.Reason}
	if known && !p.Command && !p.repair(&s) {
		s.backingOff = true
		return s
	}
	switch {
	case held < p.Floor, held == p.Floor && exact:
		s.set(p.Floor)
	case held == p.Floor:
		s.memory.Shrink = Shrink{}
	case held == memory.Wrote || exact:
		p.shrink(&s)
	default:
		s.memory.Shrink = Shrink{}
		p.find(HigherFloor.Finding(
			fmt.Sprintf("%s set the floor to %d, above the %d that dnsfloor needs, and it stays", p.writer(), held, p.Floor),
			`raise policy.min to keep it, or run "dnsfloor resize --allow-shrink"`))
	}
	if p.Command && s.moves() {
		s.memory.Repairs = Repairs{}
	}
	if p.seen.HPA() != nil || p.createsHPA() {
		p.scaleBesideHPA(&s)
	}
	return s
}

func (s *sizing) set(floor int) {
	s.value, s.memory.Wrote, s.memory.Shrink = floor, floor, Shrink{}
}

// shrink lowers the floor to the highest that it has been for a whole delay.
func (p *planner) shrink(s *sizing) {
	pending := &s.memory.Shrink
	delay := p.settings.Policy.ShrinkDelay.Duration
	if p.Command {
		delay = 0
	}
	if pending.To != 0 {
		pending.To = max(pending.To, p.Floor)
	}
	if pending.To == 0 || pending.To >= s.held || p.Command {
		*pending = Shrink{}
		if !p.confirmed() {
			p.findShrink(s.held, p.Floor, "once the database and Kubernetes confirm it")
			return
		}
		*pending = Shrink{To: p.Floor, Since: instantOf(p.Now)}
	}

	switch due := pending.Since.add(delay); {
	case !p.reached(due):
		p.findShrink(s.held, pending.To, "at "+due.UTC().Format(time.TimeOnly)+" UTC")
	case !p.confirmed():
		p.findShrink(s.held, pending.To, "once the database and Kubernetes confirm it")
	default:
		if s.kind = FloorLowered; pending.To != p.Floor {
			s.why = fmt.Sprintf("the floor has been at most %d for %s", pending.To, delay)
		}
		s.set(pending.To)
	}
}

func (p *planner) findShrink(from, to int, when string) {
	p.find(ShrinkPending.Finding(fmt.Sprintf("the floor will fall from %d to %d %s", from, to, when), `wait, or run "dnsfloor resize"`))
}

// scaleBesideHPA moves the replicas where the HPA would be slow to, or never would.
func (p *planner) scaleBesideHPA(s *sizing) {
	last := s.memory.Scaled
	ours := last.To == s.replicasNow || p.scalePending(last)
	hpa := p.seen.HPA()

	base := last.Base
	switch {
	case s.replicasNow < p.Floor:
		s.replicas = s.value
		if !ours {
			base = 0
			if s.replicasNow > s.held {
				base = s.replicasNow
			}
		}
	case !ours || hpa == nil:
		return
	case s.value < s.held && measures(hpa):
		s.memory.Scaled = Scaled{} // The HPA knows the load, and lowers them itself.
		return
	case s.value < s.held, p.scalePending(last) && last.To < s.replicasNow && p.confirmed():
		s.replicas = min(s.replicasNow, max(s.value, base))
	}
	if s.replicas != s.replicasNow {
		s.memory.Scaled = Scaled{Generation: p.seen.Deployment.Generation, From: s.replicasNow, To: s.replicas, Base: base}
	}
}

// scalePending reports whether a write to the replicas was decided, and never made.
func (p *planner) scalePending(scaled Scaled) bool {
	return scaled.To != 0 && scaled.Generation == p.seen.Deployment.Generation && scaled.From == p.seen.Replicas()
}
