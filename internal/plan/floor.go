package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/policy"
)

const milliPerCore = 1000

// deriveFloor counts the nodes and applies the policy.
func (p *planner) deriveFloor() {
	census := p.seen.Nodes
	census.aim(p.settings.Policy.NodeSelector, p.seen.Deployment)
	present, nextGone := census.present(p.Now)
	p.Wake = earliest(p.Wake, nextGone)

	p.Counts = policy.Counts{
		Control: p.countControl(),
		Nodes:   present.nodes,
		Cores:   int((present.milliCPU + milliPerCore - 1) / milliPerCore),
		Hosts:   present.hosts,
		Cap:     census.capacity(),
	}
	p.Result = p.settings.Policy.Floor(p.Counts)
	p.Floor, p.Reason = p.Result.Floor, p.Result.Reason()

	for _, message := range p.settings.Policy.Outgrown(p.Counts) {
		p.find(LadderOutgrown.Finding(message, "add rungs to the ladder, or use per-replica"))
	}
	if census.totals.nodes == 0 && len(census.entries) > 0 {
		p.find(NoNodesCounted.Finding(
			fmt.Sprintf("node-selector %q matches none of the %s", p.settings.Policy.NodeSelector, plural(len(census.entries), "Node")),
			"correct policy.node-selector in the manifest"))
	}
	if sizing := p.in.Sizing; sizing != nil && !p.settings.Follow && !p.Command && sizing.Floor != p.Floor {
		p.find(ResizeNeeded.Finding(
			fmt.Sprintf("follow is off, so the floor stays at %d where it would now be %d", sizing.Floor, p.Floor),
			`run "dnsfloor resize"`))
		p.Floor, p.Reason = sizing.Floor, "set by the last deploy or resize"
	}
}

// countControl counts the recorded control nodes. Where there are none, it
// counts the Nodes labelled control-plane, and has them recorded.
func (p *planner) countControl() int {
	recorded, labelled := countControl(p.in.Nodes), p.seen.Nodes.ControlPlane()
	if recorded > 0 {
		if len(labelled) > 0 && len(labelled) != recorded {
			p.find(ControlCountMismatch.Finding(
				fmt.Sprintf("dnsfloor records %s, and Kubernetes labels %d as control-plane", plural(recorded, "control node"), len(labelled)),
				`compare "dnsfloor node list" with "kubectl get nodes", and correct the record with "dnsfloor node set" or "dnsfloor node remove"`))
		}
		return recorded
	}
	follows := p.Command || (p.in.Sizing != nil && p.settings.Follow)
	if follows && !slices.Equal(labelled, p.in.Labelled) {
		p.Intent, p.Amended = p.Intent.WithLabelled(labelled), true
	}
	return len(labelled)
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
