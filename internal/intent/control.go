package intent

import (
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/count"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

// IsControl reports whether the node counts as a control node. Sunbeam runs Kubernetes on region controllers too.
func (n Node) IsControl() bool {
	return slices.Contains(n.Roles, manifest.Control) || slices.Contains(n.Roles, manifest.RegionController)
}

// ControlNodes counts the control nodes, up or down. A labelled Node that is not recorded may be
// a recorded machine under another name, so of the two ways to count, the larger is taken and not their sum.
func (in Intent) ControlNodes() int {
	recorded := count.If(in.Nodes, Node.IsControl) + count.If(in.Labelled, func(name string) bool {
		node, found := search(in.Nodes, name)
		return found && !node.IsControl()
	})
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
	node, recorded := search(in.Nodes, name)
	if recorded && (len(node.Roles) > 0 || !node.Own.Assumed || in.ManifestNames(node.Name)) {
		return node.IsControl()
	}
	removal, removed := in.RemovalOf(name)
	return (!removed || removal.LeftOut) && !slices.ContainsFunc(in.Settings().Nodes, func(e manifest.Node) bool { return e.Name != "" && Node{Roles: e.Roles}.IsControl() })
}

// RemovalOf returns the removal of the machine that a name means, if there is one.
func (in Intent) RemovalOf(name string) (Removal, bool) { return search(in.Removed, name) }
