package plan

import (
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// The replica that is added to try a new pod is no part of the floor. The steps that size DNS
// are shown the counts without it, and it is put back into what they decide.

// Size is the counts of a target. Min and Max are zero where there is no HPA.
type Size struct {
	Replicas int `json:"replicas"`
	Min      int `json:"min,omitempty"`
	Max      int `json:"max,omitempty"`
}

// floor is the count that holds the floor.
func (s Size) floor() int {
	if s.Max == 0 {
		return s.Replicas
	}
	return s.Min
}

// atLeast raises an HPA's minimum too, since the HPA would otherwise take a replica back.
func (s Size) atLeast(count int) Size {
	if s.Max == 0 {
		return Size{Replicas: max(s.Replicas, count)}
	}
	return Size{max(s.Replicas, count), max(s.Min, count), max(s.Max, count)}
}

func (s Size) exceeds(other Size) bool {
	return s.Replicas > other.Replicas || s.Min > other.Min || s.Max > other.Max
}

func (s Size) combine(other Size, each func(own, other int) int) Size {
	return Size{each(s.Replicas, other.Replicas), each(s.Min, other.Min), each(s.Max, other.Max)}
}

// Added is the replica that a replacement has added. It is zero while there is none.
type Added struct {
	// Each count that is To would be that of Before without it. Any other is someone else's.
	To     int  `json:"to"`
	Before Size `json:"before"`
	// While the Deployment still has Generation, its replicas are yet to follow the HPA.
	Generation int64 `json:"generation,omitempty"`
	// For is the subject of the need.
	For   string         `json:"for,omitempty"`
	Since intent.Instant `json:"since,omitempty"`
	// Newest is when the newest pod had been created, by the API server's clock.
	Newest intent.Instant `json:"newest,omitempty"`
	// Ended is set once it only remains to give the replica back.
	Ended bool `json:"ended,omitempty"`
}

// Replacing reports whether the next step waits for Answers.
func (m Memory) Replacing() bool { return m.Added.To != 0 }

// brought reports whether a pod has come since the replica was added.
func (a Added) brought(pod Pod) bool { return a.To != 0 && pod.Created > a.Newest }

// rebase notes what each count is to return to. One that has left To is someone else's for good.
func (a *Added) rebase(wanted Size, seen Snapshot) {
	now := seen.size()
	switch generation := seen.Deployment.Generation; {
	case generation < a.Generation:
		now.Replicas, wanted.Replicas = a.To, a.Before.Replicas // A member that was cut off sees replicas that say nothing of this trial.
	case generation == a.Generation:
		now.Replicas = a.To // The write that adds the replica may still be on its way.
	}
	a.Before = wanted.combine(now, func(wanted, now int) int {
		if now == a.To {
			return wanted
		}
		return 0
	})
}

// withoutAdded returns the step with the counts as they would be without the added replica.
func (p step) withoutAdded() step {
	added := p.memory.Added
	if added.To == 0 {
		return p
	}
	size := p.seen.size().combine(added.Before, func(now, before int) int {
		if now == added.To && before != 0 {
			return before
		}
		return now
	})
	base, deployment := *p.facts, *p.seen.Deployment
	deployment.Spec.Replicas, base.seen.Deployment = new(int32(size.Replicas)), &deployment
	if hpa := p.seen.HPA(); hpa != nil {
		changed := *hpa
		changed.Spec.MinReplicas, changed.Spec.MaxReplicas = new(int32(size.Min)), int32(size.Max)
		base.seen.HPAs = slices.Clone(p.seen.HPAs)
		base.seen.HPAs[slices.Index(p.seen.HPAs, hpa)] = &changed
	}
	return step{&base, p.notes}
}

// disturbed reports whether the floor, an HPA or another writer has moved a count since the replica was added.
func (p replacer) disturbed(s *sizing) bool {
	added, now := s.memory.Added, p.seen.size()
	return p.leavesCount || s.wanted() != added.Before || now.floor() != added.To || (now.Replicas != added.To && !p.addPending(added))
}

func (p replacer) addPending(added Added) bool {
	return !added.Ended && added.Generation == p.seen.Deployment.Generation
}

// hold keeps the added replica, and lets through whatever else the sizing wants.
func (p replacer) hold(s *sizing) {
	added := &s.memory.Added
	if added.Ended {
		added.rebase(s.wanted(), p.seen)
	}
	held := s.wanted().combine(p.seen.size(), func(wanted, now int) int {
		if now == added.To {
			return max(wanted, now)
		}
		return wanted
	})
	if p.addPending(*added) {
		s.aim(p.seen, held.atLeast(added.To), ReplicaAdded, "to try a new pod")
	} else {
		s.aim(p.seen, held, s.kind, s.why)
	}
}

// noRoom says why no replica may be added, if none may.
func (p *facts) noRoom() string {
	beyond := func(limit int) bool { return limit > 0 && p.seen.Replicas() >= limit }
	switch {
	case p.leavesCount:
		return "the count is left to someone else"
	case beyond(p.settings.Policy.Max):
		return "policy.max allows no further replica"
	case beyond(p.nodes.PodsThatFit):
		return "only one pod fits a Node, and none is free"
	case beyond(p.accountLimit()), p.capped():
		return "DNS has as many replicas as dnsfloor may give it"
	}
	return ""
}
