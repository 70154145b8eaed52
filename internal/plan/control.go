package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// departureWindow is how soon after its removal from the record a machine must stop for that to be
// its departure. One that runs on is still part of the cluster, and when it stops, that is an outage.
const departureWindow = time.Hour

// IsControl reports whether the node counts as a control node. Sunbeam runs Kubernetes on region controllers too.
func (n Node) IsControl() bool { return isControl(n.Roles) }

func isControl(roles []manifest.Role) bool {
	return slices.Contains(roles, manifest.Control) || slices.Contains(roles, manifest.RegionController)
}

// ControlNodes counts the control nodes, up or down. A labelled Node that is not recorded may be
// a recorded machine under another name, so of the two ways to count, the larger is taken and not their sum.
func (in Intent) ControlNodes() int {
	recorded := 0
	for _, node := range in.Nodes {
		if node.IsControl() {
			recorded++
		}
	}
	for _, name := range in.Labelled {
		if node, found := in.recordOf(name); found && !node.IsControl() {
			recorded++
		}
	}
	return max(recorded, len(in.Labelled))
}

// WithLabelled records those of Kubernetes' control-plane Nodes that count as control nodes.
func (in Intent) WithLabelled(names []string) Intent {
	in.Labelled = nil
	for _, name := range names {
		if in.labelCounts(name) {
			in.Labelled = append(in.Labelled, name)
		}
	}
	return in
}

// labelCounts holds until the operator removes the node, gives it other roles or lists the control nodes without it.
func (in Intent) labelCounts(name string) bool {
	node, recorded := in.recordOf(name)
	if recorded && (len(node.Roles) > 0 || !node.Own.Assumed || in.ManifestNames(node.Name)) {
		return node.IsControl()
	}
	removal, removed := in.removalOf(name)
	return (!removed || removal.ByManifest) && !slices.ContainsFunc(in.Settings().Nodes, func(e manifest.Node) bool { return e.Name != "" && isControl(e.Roles) })
}

// followNodes brings what the intent knows of Kubernetes' Nodes up to date, and counts the control nodes.
func (p *planner) followNodes() {
	labelled := p.seen.Nodes.ControlPlane()
	current := p.in.WithLabelled(slices.DeleteFunc(slices.Clone(labelled), p.diedUncounted))
	current.Removed = p.removalsInEffect(labelled)
	p.control = current.ControlNodes()

	labelled = slices.DeleteFunc(labelled, func(name string) bool {
		_, removed := p.in.removalOf(name)
		return removed
	})
	if len(labelled) > 0 && len(labelled) != p.control {
		p.find(ControlCountMismatch.Finding(
			fmt.Sprintf("dnsfloor records %s, and Kubernetes labels %d as control-plane", plural(p.control, "control node"), len(labelled)),
			`compare "dnsfloor node list" with "kubectl get nodes", and correct the record with "dnsfloor node set" or "dnsfloor node remove"`))
	}
	follows := p.Command || (p.in.Sizing != nil && p.settings.Follow)
	if follows && !sameNodesFollowed(current, p.in) {
		p.Intent, p.Amended = current, true
	}
}

// diedUncounted reports whether a labelled Node is dead, and was not counted when it died. It is likely what a removal left behind.
func (p *planner) diedUncounted(node string) bool {
	if slices.Contains(p.in.Labelled, node) {
		return false
	}
	return p.departed(node) || (p.seen.Nodes.entries[node].gone(p.Now, notReadyGrace) && slices.ContainsFunc(p.in.Nodes, Node.IsControl))
}

func sameNodesFollowed(a, b Intent) bool {
	return slices.Equal(a.Labelled, b.Labelled) && slices.Equal(a.Removed, b.Removed)
}

// removalsInEffect dates the new removals, and drops those that no longer bear on any Node.
func (p *planner) removalsInEffect(labelled []string) []Removal {
	var removals []Removal
	for _, removal := range p.in.Removed {
		node, exists := p.seen.Nodes.named(removal.Name)
		if removal.At == 0 {
			removal.At = instantOf(p.Now)
		}
		if exists && (p.Now.Before(removal.At.add(departureWindow)) || p.departed(node) || slices.Contains(labelled, node)) {
			removals = append(removals, removal)
		}
	}
	return removals
}

func (p *planner) departed(node string) bool { return p.in.departed(p.seen.Nodes.Host(node)) }

// departed reports whether a Node only lingers in Kubernetes: the operator took its machine out of the record, and it has stopped.
func (in Intent) departed(host *Host) bool {
	if host == nil || host.ready {
		return false
	}
	removal, removed := in.removalOf(host.Name)
	return removed && (removal.At == 0 || host.since.Before(removal.At.add(departureWindow)))
}

func (in Intent) recordOf(name string) (Node, bool) {
	return search(in.Nodes, name, func(n Node) string { return n.Name })
}

func (in Intent) removalOf(name string) (Removal, bool) {
	return search(in.Removed, name, func(r Removal) string { return r.Name })
}
