// Package plan decides what dnsfloor does. It is pure: every command and the controller's loop hand Decide the intent,
// a snapshot of Kubernetes and the time, and get back findings and actions that can say why they are needed.
package plan

import (
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// Request says when and for whom a plan is made.
type Request struct {
	Now time.Time
	// Confirmed is set when the intent was just read from the database and every watch is live.
	Confirmed bool
	// Command is set for deploy and resize, which skip every delay and ignore follow.
	Command bool
	// PolicyBefore is set for a deploy, to the policy that it replaces.
	PolicyBefore *manifest.Policy
	// AllowShrink overrides the rules for lowering.
	AllowShrink bool
	// TakeOver claims a target from a rival or from a later generation, or stands by for an autoscaler.
	TakeOver bool
}

// Plan is what should be done, and what the operator should know.
type Plan struct {
	Derivation
	// InForce is the floor that dnsfloor holds after the actions. It stays above Floor while a fall is held.
	InForce int

	// Actions are to be taken in order. The first that fails ends the plan.
	Actions []Action
	Notes
	// Advice are findings that the actions will hide without mending, so only a command shows them.
	Advice []finding.Finding
	// Refusal is the finding that forbids every write, if there is one.
	Refusal *finding.Finding
	// Standby is set when the refusal is only that of an autoscaler which dnsfloor was told to wait out.
	Standby bool
}

// Decide is the one way from intent to cluster. Each step reads the same facts, and what the steps before it returned.
func Decide(in intent.Intent, seen Snapshot, request Request) (p Plan) {
	if seen.Deployment == nil {
		return p.refused(missingTarget(seen.Target))
	}
	all := step{gather(in, seen, request), &p.Notes}
	p.Derivation = all.deriveFloor()
	p.InForce, all.Derivation = p.Floor, p.Derivation
	if refusal, refused := all.refusal(); refused {
		p.Standby = refusal.Code == finding.HeldByAutoscaler && all.standsBy()
		return p.refused(refusal)
	}
	all.findForbidden()

	size := sizer{all}
	s := size.size()
	p.InForce, p.Advice = size.inForce(s), size.installerResets(s)
	budget := all.budget(p.InForce, s.moves())
	var evictions []Action
	if !s.moves() && !s.backingOff && len(budget) == 0 && !request.Command {
		evictions, s.memory.Evictions = spreader{all}.spread(p.InForce, s.memory.Evictions)
	}
	p.Actions = slices.Concat(size.writes(s), budget, evictions)
	return p
}

func (p Plan) refused(refusal finding.Finding) Plan {
	p.Refusal, p.Findings = &refusal, append(p.Findings, refusal)
	return p
}
