package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

const (
	milliPerCore = 1000

	// DNS preempts other pods, so a rise stops at this many pods for each Node that can host one, or at this share of their CPU.
	podsPerHost = 10
	cpuShare    = 4
)

// deriveFloor counts the nodes and applies the policy.
func (p *planner) deriveFloor() {
	p.followNodes()
	p.nodes = p.countNodes(p.settings.Policy, notReadyGrace)
	p.Wake = earliest(p.Wake, p.nodes.changes)
	p.Counts = p.counts(p.nodes)
	p.Counts.Ceiling = p.ceiling()
	p.Result = p.settings.Policy.Floor(p.Counts)
	p.Floor, p.Reason = p.Result.Floor, p.Result.Reason()

	for _, message := range p.settings.Policy.Outgrown(p.Counts) {
		p.find(LadderOutgrown.Finding(message, "add rungs to the ladder, or use per-replica"))
	}
	if p.seen.Nodes.selectsNone() {
		p.find(p.noNodesCounted())
	}
	if p.Result.Winner == policy.TermCeiling {
		asked := slices.MaxFunc(p.Result.Terms, func(a, b policy.Term) int { return cmp.Compare(a.Replicas, b.Replicas) })
		p.find(FloorCapped.Finding(
			fmt.Sprintf("the policy asks for %d replicas (%s), and the rise stops at %d, so that DNS does not crowd other pods off %s",
				asked.Replicas, asked.Reason, p.Floor, plural(p.nodes.hosts, "Node")),
			"correct the policy or, if you mean it, set policy.max"))
	}
	if sizing := p.in.Sizing; sizing != nil && !p.settings.Follow && !p.Command && sizing.Floor != p.Floor {
		p.find(ResizeNeeded.Finding(
			fmt.Sprintf("follow is off, so the floor stays at %d where it would now be %d", sizing.Floor, p.Floor),
			`run "dnsfloor resize"`))
		p.Floor, p.Reason = sizing.Floor, "set by the last deploy or resize"
	}
	p.keepWithinAccount()
}

// countNodes counts the Nodes for a policy, without those that have departed or have been NotReady for longer than grace.
func (p *planner) countNodes(rules manifest.Policy, grace time.Duration) tally {
	p.seen.Nodes.aim(rules.NodeSelector, p.seen.Deployment)
	return p.seen.Nodes.tally(p.Now, grace, p.departed, p.seen.Spread.ready)
}

func (p *planner) counts(nodes tally) policy.Counts {
	return policy.Counts{
		Control: p.control,
		Nodes:   nodes.nodes,
		Cores:   int((nodes.milliCPU + milliPerCore - 1) / milliPerCore),
		Hosts:   nodes.hosts,
		Cap:     nodes.capacity,
	}
}

// healthyFloor is what a policy would give if every Node that should be ready were.
func (p *planner) healthyFloor(rules manifest.Policy) int {
	const forever = 100 * 365 * 24 * time.Hour
	return rules.Floor(p.counts(p.countNodes(rules, forever))).Floor
}

// ceiling is where a rise stops. It lowers nothing, so it is at least what dnsfloor has in force.
func (p *planner) ceiling() int {
	ceiling := podsPerHost * p.nodes.hosts
	if request := milliCPURequest(&p.seen.Deployment.Spec.Template.Spec); request > 0 {
		ceiling = min(ceiling, int(p.nodes.hostMilliCPU/cpuShare/request))
	}
	if p.ownsMemory {
		ceiling = max(ceiling, p.memory.Wrote)
	}
	if p.AllowShrink {
		ceiling = max(ceiling, p.heldBefore())
	}
	return max(1, ceiling)
}

// milliCPURequest is what the scheduler sets aside for one pod while it runs.
func milliCPURequest(spec *corev1.PodSpec) int64 {
	if request := milliCPU(spec.Resources); request > 0 {
		return request
	}
	var sum int64
	for _, container := range runningContainers(spec) {
		sum += milliCPU(&container.Resources)
	}
	return sum
}

func (p *planner) noNodesCounted() Finding {
	return NoNodesCounted.Finding(
		fmt.Sprintf("node-selector %q matches none of the %s", p.settings.Policy.NodeSelector, plural(len(p.seen.Nodes.entries), "Node")),
		"correct policy.node-selector in the manifest or, if you mean it, deploy with --allow-shrink")
}

// Overtaken reports whether an intent is newer than dnsfloor's last write, and either
// comes of a recovery or calls for a floor above both that write and the floor in force.
func Overtaken(in Intent, seen Observation, now time.Time) bool {
	memory, known := seen.recall(in)
	if !memory.Version.Before(in.Version) {
		return false
	}
	p := Decide(in, seen, Occasion{Now: now})
	recovered := known && memory.Version.Epoch < in.Version.Epoch
	return p.Refusal == nil && (recovered || p.Floor > max(memory.Wrote, seen.Held()))
}
