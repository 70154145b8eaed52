package nodecache

import (
	"cmp"
	"slices"
	"strings"
)

// Crowding counts the pairs of pods that share a zone, and those that share a Node. Nodes without a zone are one zone between them.
type Crowding struct{ Zones, Nodes int }

// Compare puts the better spread first, going by zones and then by Nodes.
func (c Crowding) Compare(other Crowding) int {
	return cmp.Or(cmp.Compare(c.Zones, other.Zones), cmp.Compare(c.Nodes, other.Nodes))
}

// Move is the eviction of one pod, for the scheduler to place better.
type Move struct {
	From string
	// Before is the crowding that it improves on.
	Before Crowding
	// ZonePods is the number of pods in From's zone, if the move is sure to end in an emptier one.
	ZonePods int
}

// maxCandidates bounds the work of one decision. Each candidate stands for all Nodes that are like it.
const maxCandidates = 8

// BestMove returns the most crowded Node whose pod would be replaced in a better place, whichever way the scheduler breaks
// its ties, and not on a Node to avoid. pods counts the pods on each Node. The cost does not grow with the number of Nodes.
func (r Reader) BestMove(pods map[string]int, avoid []string) (Move, bool) {
	places, examples := r.places(pods, avoid)
	now := newLayout(&r.cache.placement, places)
	candidates := filter(now.places, func(at place) bool { return at.pods > 0 })
	slices.SortFunc(candidates, func(a, b place) int {
		return cmp.Or(now.crowdingAt(b).Compare(now.crowdingAt(a)), strings.Compare(examples[a.kind()], examples[b.kind()]))
	})

	tried := 0
	for _, from := range candidates {
		// The pairs that the pod is part of now, and so the most that it may be part of afterwards.
		leaves := now.crowdingAt(from)
		leaves.Zones, leaves.Nodes = leaves.Zones-1, leaves.Nodes-1
		if !now.hasBetterPlace(from, leaves) {
			continue
		}
		if tried++; tried > maxCandidates {
			break
		}
		after := now.without(from)
		choices := after.choices()
		if len(choices) == 0 || slices.ContainsFunc(choices, func(to place) bool { return to.avoid || after.crowdingAt(to).Compare(leaves) >= 0 }) {
			continue
		}
		move := Move{From: examples[from.kind()], Before: now.crowding()}
		if !slices.ContainsFunc(choices, func(to place) bool { return after.crowdingAt(to).Zones == leaves.Zones }) {
			move.ZonePods = leaves.Zones + 1
		}
		return move, true
	}
	return Move{}, false
}

// kind is what the Nodes of a place have in common.
func (at place) kind() place {
	at.nodes = 0
	return at
}

// places sorts every Node into a place, and names the first Node of each kind that has pods or is to be avoided.
func (r Reader) places(pods map[string]int, avoid []string) (places []place, examples map[place]string) {
	examples = map[place]string{}
	sizes, listed := map[place]int{}, map[*group]int{}
	add := func(name string) {
		if e, known := r.cache.entries[name]; known {
			kind := place{group: e.group, pods: pods[name], avoid: slices.Contains(avoid, name)}
			sizes[kind]++
			listed[e.group]++
			examples[kind] = min(name, cmp.Or(examples[kind], name))
		}
	}
	for name := range pods {
		add(name)
	}
	for _, name := range avoid {
		if _, added := pods[name]; !added {
			add(name)
		}
	}
	for kind, size := range sizes {
		kind.nodes = size
		places = append(places, kind)
	}
	for _, g := range r.cache.groups {
		places = append(places, place{group: g, nodes: g.nodes - listed[g]})
	}
	return places, examples
}

// crowdingAt counts the pods in a place's zone, and on one of its Nodes.
func (l layout) crowdingAt(at place) Crowding {
	return Crowding{Zones: l.inDomain[byZone][at.domains[byZone]], Nodes: at.pods}
}

// hasBetterPlace reports whether a pod would be less crowded on any other Node, whatever the scheduler makes of it.
func (l layout) hasBetterPlace(from place, leaves Crowding) bool {
	return slices.ContainsFunc(l.places, func(to place) bool {
		joins := l.crowdingAt(to)
		if to.domains[byZone] == from.domains[byZone] {
			joins.Zones--
		}
		return to.schedulable && joins.Compare(leaves) < 0
	})
}

// without returns the layout after a pod has left one Node of a place.
func (l layout) without(from place) layout {
	places := slices.Clone(l.places)
	places[slices.Index(places, from)].nodes--
	from.pods, from.nodes = from.pods-1, 1
	return newLayout(l.placement, append(places, from))
}

func (l layout) crowding() (c Crowding) {
	pairs := func(n int) int { return n * (n - 1) / 2 }
	for _, pods := range l.inDomain[byZone] {
		c.Zones += pairs(pods)
	}
	for _, at := range l.places {
		c.Nodes += at.nodes * pairs(at.pods)
	}
	return c
}

// Zone returns the zone of the named Node, if it has one.
func (r Reader) Zone(name string) string {
	if e, known := r.cache.entries[name]; known {
		return e.group.domains[byZone]
	}
	return ""
}

// OpenZones returns the sorted zones in which a Node could take a DNS pod now. Nodes without a zone give the empty name.
func (r Reader) OpenZones() (zones []string) {
	for _, g := range r.cache.groups {
		if g.schedulable {
			zones = append(zones, g.domains[byZone])
		}
	}
	slices.Sort(zones)
	return slices.Compact(zones)
}
