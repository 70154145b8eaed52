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

func (s *sizing) moves() bool { return s.value != s.held || s.replicas != s.replicasNow }

// set puts a floor in force as dnsfloor's own.
func (s *sizing) set(floor int) {
	s.value, s.memory.Wrote, s.memory.Shrink = floor, floor, Shrink{}
}

// leave keeps the value in force. A higher one that dnsfloor once wrote is gone,
// so should it come back, it is someone else's.
func (s *sizing) leave(floor int) {
	s.memory.Wrote, s.memory.Shrink = min(s.memory.Wrote, floor), Shrink{}
}

// size decides the floor to put in force: up at once, down with care.
func (p *planner) size() sizing {
	memory, known := p.seen.recall(p.in)
	exact := p.Exact || (known && memory.Cluster != p.in.Cluster)
	if !known {
		memory = Memory{Wrote: p.Floor, Found: Found{Replicas: p.seen.Replicas()}}
	}
	if _, stamped := p.seen.Memory(); !stamped {
		p.askToConfirm() // The annotation may be gone because of a release that this member has not heard of.
	}

	s := p.startFrom(memory)
	if known && !p.Command && !p.repair(&s) {
		s.backingOff = true
		return s
	}
	switch {
	case s.held < p.Floor, s.held == p.Floor && exact:
		s.set(p.Floor)
	case s.held == p.Floor:
		s.leave(p.Floor)
	case s.held == s.memory.Wrote || exact:
		p.shrink(&s)
	default:
		s.leave(p.Floor)
		p.find(HigherFloor.Finding(
			fmt.Sprintf("%s set the floor to %d, above the %d that dnsfloor needs, and it stays", p.writer(), s.held, p.Floor),
			`raise policy.min to keep it, or run "dnsfloor resize --allow-shrink"`))
	}
	if p.Command && s.moves() {
		s.memory.Repairs = Repairs{}
	}
	if p.underHPA() {
		p.scaleBesideHPA(&s)
	}
	return s
}

// startFrom returns the sizing that moves nothing, with the memory brought up to date.
func (p *planner) startFrom(memory Memory) sizing {
	held, replicas := p.seen.Held(), p.seen.Replicas()
	memory = memory.asOf(p.Now)
	memory.Cluster = p.in.Cluster
	if hpa := p.seen.HPA(); hpa != nil && !p.seen.owns(hpa) && memory.Found.Max == 0 {
		memory.Found.Min, memory.Found.Max = held, int(hpa.Spec.MaxReplicas)
	}
	if p.Intent.Sizing.Standby {
		memory.Wrote = held // What the autoscaler left is now dnsfloor's to lower.
	}
	if p.hpaArrives() && replicas == memory.Wrote {
		memory.Scaled = Scaled{To: replicas} // They were the floor, and are still dnsfloor's to take back.
	}
	if p.createsHPA() {
		held = memory.Wrote // The replicas are about to be an HPA's, and say nothing of the floor.
	}
	return sizing{held: held, value: held, replicasNow: replicas, replicas: replicas, memory: memory, kind: FloorRaised, why: p.Reason}
}

// shrink lowers the floor to the highest that it has been for a whole delay.
func (p *planner) shrink(s *sizing) {
	const onceConfirmed = "once the database and Kubernetes confirm it"
	delay := p.settings.Policy.ShrinkDelay.Duration
	if p.Command {
		delay = 0
	}

	pending := &s.memory.Shrink
	switch highest := max(pending.To, p.Floor); {
	case pending.To != 0 && highest < s.held && !p.Command:
		pending.To = highest
	case p.confirmed():
		*pending = Shrink{To: p.Floor, Since: instantOf(p.Now)}
	default:
		*pending = Shrink{}
		p.findShrink(s.held, p.Floor, onceConfirmed)
		return
	}

	switch due := pending.Since.add(delay); {
	case !p.reached(due):
		p.findShrink(s.held, pending.To, "at "+due.UTC().Format(time.TimeOnly)+" UTC")
	case !p.confirmed():
		p.findShrink(s.held, pending.To, onceConfirmed)
	default:
		s.kind = FloorLowered
		if pending.To != p.Floor {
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
	last, hpa := s.memory.Scaled, p.seen.HPA()
	unfinished := p.scalePending(last)
	ours := last.To == s.replicasNow || unfinished
	floorFalls := s.value < s.held

	// base is the count that someone else has asked for, if any.
	base := last.Base
	switch {
	case !ours && s.replicasNow > s.held:
		base = s.replicasNow
	case !ours:
		base = 0
	}

	switch {
	case s.replicasNow < p.Floor:
		s.replicas = s.value
	case !ours || hpa == nil:
		// They are not dnsfloor's to take back, or no HPA has had the chance to measure them.
	case floorFalls && measures(hpa):
		s.memory.Scaled = Scaled{} // The HPA knows the load, and lowers them itself.
	case floorFalls, unfinished && last.To < s.replicasNow && p.confirmed():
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
