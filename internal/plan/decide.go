package plan

import (
	"fmt"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// Occasion is when and for whom a plan is made.
type Occasion struct {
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
	// Floor is Result's floor or, under follow: false, that of the last deploy or resize.
	Floor  int
	Reason string
	Result policy.Result
	Counts policy.Counts

	// Actions are to be taken in order. The first that fails ends the plan.
	Actions  []Action
	Findings []Finding
	// Advice are findings that the actions will hide without mending, so only a command shows them.
	Advice []Finding
	// Refusal is the finding that forbids every write, if there is one.
	Refusal *Finding

	// Intent is the intent as it should be stored.
	Intent Intent
	// Amended says whether Intent differs from the one given.
	Amended bool

	// NeedsConfirming is set when the plan might differ with a confirmed intent.
	NeedsConfirming bool
	// Wake is when time alone may change the plan. It is zero if never.
	Wake time.Time
}

// planner holds one call of Decide.
type planner struct {
	Plan
	Occasion
	in       Intent
	settings manifest.Manifest
	seen     Observation

	// memory is the last that was written. Unless ownsMemory is set, what it says was written is not this cluster's to lower.
	memory     Memory
	ownsMemory bool
	nodes      tally
	control    int
}

func newPlanner(in Intent, seen Observation, occasion Occasion) *planner {
	p := &planner{Plan: Plan{Intent: in}, Occasion: occasion, in: in, settings: in.Settings(), seen: seen}
	memory, known := seen.recall(in)
	if !known {
		memory.Found.Replicas = seen.Replicas()
	}
	_, hasRival := seen.Rival(in)
	takesOver := hasRival || in.Version.Before(memory.Version) || (in.Sizing != nil && in.Sizing.Standby)
	p.memory, p.ownsMemory = memory, known && !takesOver
	if !p.ownsMemory {
		p.memory.Wrote = 0
	}
	return p
}

// Decide is the one way from intent to cluster.
func Decide(in Intent, seen Observation, occasion Occasion) Plan {
	p := newPlanner(in, seen, occasion)
	if seen.Deployment == nil {
		p.refuse(missingTarget(seen.Target))
		return p.Plan
	}
	p.deriveFloor()
	if p.Command {
		p.recordSizing(p.Floor)
	}
	if refusal, refused := p.obstacle(); refused {
		p.refuse(refusal)
		return p.Plan
	}

	p.findForbidden()
	s := p.size()
	if p.Command {
		p.Advice = p.installerResets(s)
		p.recordSizing(p.defended(s)) // Under follow: false, a fall that was held must not come about later.
	}
	budget := p.budget(s)
	var eviction []Action
	if !s.moves() && !s.backingOff && len(budget) == 0 && !p.Command {
		eviction = append(p.rebalance(&s.memory), p.unblockRollout(&s)...)
	}
	p.write(s)
	p.Actions = append(p.Actions, budget...)
	p.Actions = append(p.Actions, eviction...)
	p.endStandby()
	p.endRestore()
	p.outrank()
	return p.Plan
}

// obstacle returns the reason why nothing may be written.
func (p *planner) obstacle() (Finding, bool) {
	if slip, slipped := p.slip(); slipped {
		return slip, true
	}
	rival, hasRival := p.seen.Rival(p.in)
	switch {
	case p.in.Sizing == nil && !p.Command:
		return NotManaged.Finding("dnsfloor does not manage "+p.seen.Target.String(), `run "dnsfloor deploy" or "dnsfloor resize"`), true

	case p.seen.Paused():
		return paused(p.seen.Target), true

	case len(p.seen.Autoscalers) > 0:
		return p.heldByAutoscaler(), true

	case !p.seen.May(WatchAutoscalers) && (p.in.Sizing == nil || p.in.Sizing.Standby):
		return WatchAutoscalers.finding("it cannot tell whether that has stopped"), true

	case hasRival && (!p.TakeOver || !p.in.MayTakeOver(rival)):
		return rival.Refusal(p.in, p.seen.Target), true

	case p.in.Version.Before(p.memory.Version) && !p.TakeOver:
		p.askToConfirm()
		return MemberBehind.Finding(
			fmt.Sprintf("the floor was written at generation %s, and this member knows only %s", p.memory.Version, p.in.Version),
			`let it reach the other members; if no member knows more, run "dnsfloor resize --take-over"`), true

	case len(p.seen.foreignHPAs()) > 1:
		hpas := p.seen.foreignHPAs()
		return SeveralHPAs.Finding(
			fmt.Sprintf("HPAs %s and %s both scale %s, so Kubernetes runs neither", hpas[0].Name, hpas[1].Name, p.seen.Target),
			"delete all but one"), true
	}
	if finding, impossible := p.hpaImpossible(); impossible {
		if p.Command {
			return finding, true
		}
		p.find(finding) // Holding the replicas is better than holding nothing.
	}
	return Finding{}, false
}

func (p *planner) heldByAutoscaler() Finding {
	name := p.seen.Autoscalers[0]
	message := fmt.Sprintf("cluster-proportional-autoscaler (%s) sizes %s", name, p.seen.Target)
	if sizing := p.Intent.Sizing; sizing.Standby {
		namespace, deployment, _ := strings.Cut(name, "/")
		return HeldByAutoscaler.Finding(message+", so dnsfloor stands by",
			fmt.Sprintf(`stop it with "kubectl -n %s scale deployment %s --replicas=0"`, namespace, deployment))
	}
	return HeldByAutoscaler.Finding(message,
		`carry its settings over with "dnsfloor manifest import", then deploy with --take-over and stop it`)
}

// recordSizing notes in the intent that a command has sized the target.
func (p *planner) recordSizing(floor int) {
	sizing := Sizing{Target: p.seen.Target, Since: p.in.Version}
	sizing.Since.Generation++ // That of the intent which will hold it.
	if p.in.Sizing != nil {
		sizing = *p.in.Sizing
	}
	sizing.Floor = floor
	sizing.Standby = sizing.Standby || (p.TakeOver && len(p.seen.Autoscalers) > 0)
	p.amendSizing(sizing)
}

// endStandby follows the first write after the autoscaler has stopped.
func (p *planner) endStandby() {
	if sizing := *p.Intent.Sizing; sizing.Standby && len(p.Actions) == 0 {
		sizing.Standby = false
		p.amendSizing(sizing)
	}
}

func (p *planner) amendSizing(sizing Sizing) {
	if p.Intent.Sizing = &sizing; p.in.Sizing != nil && sizing == *p.in.Sizing {
		p.Intent.Sizing = p.in.Sizing
	}
	p.Amended = p.Intent.Sizing != p.in.Sizing || !sameNodesFollowed(p.Intent, p.in)
}

// StandsBy reports whether the plan's only obstacle is an autoscaler that dnsfloor was told to outwait.
func (p Plan) StandsBy() bool {
	return p.Refusal != nil && p.Refusal.Code == HeldByAutoscaler && p.Intent.Sizing.Standby
}

// FailoverOff says why failover may not act, or nothing if it may.
func FailoverOff(in Intent, seen Observation) string {
	rival, hasRival := seen.Rival(in)
	switch {
	case in.Sizing == nil:
		return "DNS is not managed"
	case !in.Settings().Availability.Failover:
		return "availability.failover is off"
	case seen.Deployment == nil:
		return missingTarget(seen.Target).Message
	case seen.Paused():
		return "dnsfloor is paused"
	case !seen.May(WatchPods):
		return WatchPods.lacked()
	case len(seen.Autoscalers) > 0:
		return "dnsfloor stands by for cluster-proportional-autoscaler"
	case hasRival:
		return rival.Refusal(in, seen.Target).Message
	}
	return ""
}

func (p *Plan) find(finding Finding) { p.Findings = append(p.Findings, finding) }

func (p *Plan) refuse(finding Finding) {
	p.Refusal = &finding
	p.find(finding)
}

// reached reports whether a moment has come, and has the plan made again then if not.
func (p *planner) reached(moment time.Time) bool {
	if p.Now.Before(moment) {
		p.Wake = earliest(p.Wake, moment)
		return false
	}
	return true
}

// confirmed reports whether knowledge is whole and current, and asks for that if not.
func (p *planner) confirmed() bool {
	p.askToConfirm()
	return p.Confirmed
}

// askToConfirm has the plan made again from the database's intent, if that can be had.
func (p *planner) askToConfirm() { p.NeedsConfirming = !p.Confirmed }

func missingTarget(target Target) Finding {
	return TargetMissing.Finding(fmt.Sprintf("the Deployment %s does not exist", target),
		`bring it back, or run "dnsfloor release" and deploy with the new dns.deployment`)
}

func paused(target Target) Finding {
	return Paused.Finding(fmt.Sprintf("dnsfloor is paused, and writes nothing to %s", target), `run "dnsfloor resume"`)
}
