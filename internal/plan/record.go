package plan

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// ErrNoSuchNode means that a name matches no recorded node.
var ErrNoSuchNode = errors.New("no such node")

// Node is a recorded machine.
type Node struct {
	Name   string          `json:"name"`
	Roles  []manifest.Role `json:"roles"`
	Source Source          `json:"source"`
	// Own is what the node falls back to when no manifest names it.
	Own Own `json:"own,omitzero"`
}

// Own holds the roles that a node has apart from any manifest.
type Own struct {
	Roles []manifest.Role `json:"roles,omitempty"`
	// Assumed is set when nobody chose Roles, so that a manifest's match may.
	Assumed bool `json:"assumed,omitempty"`
}

// Source says how a node came to be recorded.
type Source string

// The ways in which a node is recorded.
const (
	FromMember   Source = "member"
	FromManifest Source = "manifest"
	FromOperator Source = "operator"
	FromLabel    Source = "label"
)

// Has reports whether the node has the role.
func (n Node) Has(role manifest.Role) bool { return slices.Contains(n.Roles, role) }

// Find returns the node that name means: ctl01 is ctl01.maas where only one node could be meant.
func (in Intent) Find(name string) (Node, error) {
	at, err := indexNodes(in.Nodes).find(strings.ToLower(name))
	if err != nil {
		return Node{}, err
	}
	if at < 0 {
		return Node{}, fmt.Errorf("%w as %q; \"dnsfloor node list\" shows the record", ErrNoSuchNode, name)
	}
	return in.Nodes[at], nil
}

// Record returns every recorded node, including those known only by their control-plane label.
func (in Intent) Record() []Node {
	nodes := slices.Clone(in.Nodes)
	names := indexNodes(in.Nodes)
	control := []manifest.Role{manifest.Control}
	for _, name := range in.Labelled {
		if at, err := names.find(name); err == nil && at >= 0 && !nodes[at].Has(manifest.Control) {
			nodes[at].Roles = slices.Concat(control, nodes[at].Roles)
			continue
		}
		nodes = append(nodes, Node{Name: name, Roles: control, Source: FromLabel})
	}
	return sortedByName(nodes)
}

// ControlNodes counts the recorded control nodes, up or down.
func (in Intent) ControlNodes() int { return countControl(in.Nodes) + len(in.Labelled) }

// WithMember records a machine that bootstrapped or joined, in place of any earlier record of it.
func (in Intent) WithMember(name string, own Own) (Intent, error) {
	at, err := indexNodes(in.Nodes).find(name)
	if err != nil {
		return in, err
	}
	nodes := slices.Clone(in.Nodes)
	if at >= 0 {
		earlier := nodes[at]
		if earlier.Source == FromMember && earlier.Name != name {
			return in, fmt.Errorf("%q would mean the member %q; choose another name", name, earlier.Name)
		}
		if own.Assumed && earlier.Source != FromManifest {
			own = earlier.Own
		}
		nodes = slices.Delete(nodes, at, at+1)
	}

	entries := in.Settings().Nodes
	member := Node{Name: name, Source: FromMember, Own: own}
	member.Roles = ownRoles(member, patternsOf(entries))
	entry, err := indexEntries(entries).find(name)
	if err != nil {
		return in, err
	}
	if entry >= 0 {
		member.Roles = entries[entry].Roles
	}
	if member.Has(manifest.Control) {
		in.keepLabelledMembers(nodes)
	}
	return in.withNodes(append(nodes, member)), nil
}

// keepLabelledMembers gives the control role to members that had it only by their label.
// Labels stop counting when a control node joins, and the member that ran deploy must not drop out.
func (in Intent) keepLabelledMembers(nodes []Node) {
	names := indexNodes(nodes)
	for _, name := range in.Labelled {
		at, err := names.find(name)
		if err != nil || at < 0 {
			continue
		}
		if node := &nodes[at]; node.Own.Assumed && len(node.Roles) == 0 && !in.ManifestNames(node.Name) {
			node.Roles = []manifest.Role{manifest.Control}
			node.Own.Roles = node.Roles
		}
	}
}

// WithSoleMember keeps every record but makes name the only member, as a recovery does.
func (in Intent) WithSoleMember(name string) Intent {
	nodes := slices.Clone(in.Nodes)
	for i, node := range nodes {
		if node.Source == FromMember && node.Name != name {
			nodes[i].Source = FromOperator
		}
	}
	return in.withNodes(nodes)
}

// WithNode gives a node its roles, recording it if it is new.
func (in Intent) WithNode(name string, roles []manifest.Role) (Intent, error) {
	at, err := indexNodes(in.Nodes).find(name)
	if err != nil {
		return in, err
	}
	nodes := slices.Clone(in.Nodes)
	if at < 0 {
		at, nodes = len(nodes), append(nodes, Node{Name: name, Source: FromOperator})
	}
	nodes[at].Roles = roles
	if nodes[at].Source != FromManifest {
		nodes[at].Own = Own{Roles: roles}
	}
	return in.withNodes(nodes), nil
}

// WithoutNode forgets the node with exactly this name.
func (in Intent) WithoutNode(name string) Intent {
	return in.withNodes(slices.DeleteFunc(slices.Clone(in.Nodes), func(n Node) bool { return n.Name == name }))
}

// WithManifest stores a manifest and records its nodes in place of those of earlier manifests.
func (in Intent) WithManifest(m manifest.Manifest) (Intent, error) {
	patterns := patternsOf(m.Nodes)
	nodes := slices.DeleteFunc(slices.Clone(in.Nodes), func(n Node) bool { return n.Source == FromManifest })
	for i := range nodes {
		nodes[i].Roles = ownRoles(nodes[i], patterns)
	}

	kept := indexNodes(nodes)
	namedBy := map[int]string{}
	for _, entry := range m.Nodes {
		if entry.Name == "" {
			continue
		}
		at, err := kept.find(entry.Name)
		switch {
		case err != nil:
			return in, err
		case at < 0:
			nodes = append(nodes, Node{Name: entry.Name, Roles: entry.Roles, Source: FromManifest})
		case namedBy[at] != "":
			return in, ambiguous(nodes[at].Name, namedBy[at], entry.Name)
		default:
			nodes[at].Roles, namedBy[at] = entry.Roles, entry.Name
		}
	}
	in.Manifest = &m
	return in.withNodes(nodes), nil
}

// WithLabelled records Kubernetes' control-plane Nodes, unless a control node is recorded otherwise.
func (in Intent) WithLabelled(names []string) Intent {
	in.Labelled = names
	return in.withNodes(slices.Clone(in.Nodes))
}

// ManifestNames reports whether the stored manifest names the node, so that a deploy would record it again.
func (in Intent) ManifestNames(name string) bool {
	at, err := indexEntries(in.Settings().Nodes).find(name)
	return err != nil || at >= 0
}

func (in Intent) withNodes(nodes []Node) Intent {
	in.Nodes = sortedByName(nodes)
	if countControl(nodes) > 0 {
		in.Labelled = nil
	}
	return in
}

func ownRoles(node Node, patterns []manifest.Node) []manifest.Role {
	if node.Own.Assumed {
		for _, pattern := range patterns {
			if fits(pattern.Match, node.Name) || fits(pattern.Match, shortName(node.Name)) {
				return pattern.Roles
			}
		}
	}
	return node.Own.Roles
}

func fits(pattern, name string) bool {
	matched, _ := path.Match(pattern, name) // Parsing the manifest has checked the pattern.
	return matched
}

func patternsOf(entries []manifest.Node) []manifest.Node {
	return slices.DeleteFunc(slices.Clone(entries), func(e manifest.Node) bool { return e.Match == "" })
}

func countControl(nodes []Node) int {
	count := 0
	for _, node := range nodes {
		if node.Has(manifest.Control) {
			count++
		}
	}
	return count
}

func sortedByName(nodes []Node) []Node {
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes
}
