package nodecache

import (
	"iter"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
)

// Reader reads a Cache, and has no way to change it. The Cache must not change while a Reader is in use.
type Reader struct{ cache *Cache }

// Reader returns a Reader of the cache.
func (c *Cache) Reader() Reader { return Reader{c} }

// For returns a Reader that counts for a node selector and a Deployment. Unless the cache does so already, that takes a copy.
func (r Reader) For(selector string, deployment *appsv1.Deployment) Reader {
	if r.cache.countsFor(selector, deployment) {
		return r
	}
	copied := *r.cache
	copied.entries, copied.deployment = maps.Clone(copied.entries), nil
	copied.CountFor(selector, deployment)
	return Reader{&copied}
}

// Len is the number of Nodes.
func (r Reader) Len() int { return len(r.cache.entries) }

// Get returns the named Node, or nil.
func (r Reader) Get(name string) *Node { return r.cache.entries[name].Node }

// ControlPlane returns the sorted names of the Nodes labelled as control plane.
func (r Reader) ControlPlane() (names []string) {
	for name, e := range r.cache.entries {
		if e.controlPlane {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Schedulable reports whether the named Node could take a DNS pod now.
func (r Reader) Schedulable(name string) bool { return r.cache.entries[name].schedulable }

// OpenZones counts by zone the Nodes that could take a DNS pod now. Nodes without a zone are one zone between them, with the empty name.
func (r Reader) OpenZones() map[string]int {
	open := map[string]int{}
	for _, e := range r.cache.entries {
		if e.schedulable {
			open[e.zone]++
		}
	}
	return open
}

// Zone returns the zone of the named Node, if it has one.
func (r Reader) Zone(name string) string { return r.cache.entries[name].zone }

// Names yields the name of every Node, in no order.
func (r Reader) Names() iter.Seq[string] { return r.cache.Names() }

// Selects reports whether the node selector matches the named Node.
func (r Reader) Selects(name string) bool { return r.cache.entries[name].selected }

// LastCordon is when a Node that can host DNS was last cordoned or uncordoned.
func (r Reader) LastCordon() time.Time { return r.cache.lastCordon }

// LastReady is when the last of the Nodes that can host DNS became ready.
func (r Reader) LastReady() time.Time { return r.cache.lastReady }

// Count is the Nodes as one plan counts them.
type Count struct {
	// Selected Nodes match the node selector. Hosts can host DNS, and of those, the Schedulable ones could take a pod now.
	Selected, Hosts, Schedulable   int
	SelectedMilliCPU, HostMilliCPU int64
	// Down of All the Nodes that are selected or can host DNS are NotReady, for however long. Those that have departed are in neither.
	Down, All int
	// Serving counts the ready Nodes that run a ready DNS pod.
	Serving int
	// PodsThatFit is the most pods that can ever run, or zero if nothing limits them.
	PodsThatFit int
	// SelectsNone is set when there are Nodes, and the node selector matches none of them.
	SelectsNone bool
	// Expires is when the next NotReady Node stops counting. It is zero if none will.
	Expires time.Time
}

// Count leaves out the Nodes that have departed or have been NotReady for longer than grace.
// A Node that runs a ready DNS pod can host one, whatever its taints or the pod template say now.
func (r Reader) Count(now time.Time, grace time.Duration, departed func(*Node) bool, readyPods map[string]int) Count {
	t, domains := Count{SelectsNone: r.Len() > 0}, map[string]bool{}
	for name, e := range r.cache.entries {
		serves := e.Ready && readyPods[name] > 0
		if serves {
			t.Serving++
		}
		if (e.canHost || serves) && e.domain != "" {
			domains[e.domain] = true
		}
		t.SelectsNone = t.SelectsNone && !e.selected
		if (e.selected || e.canHost) && (departed(e.Node) || !t.admit(e.Node, now, grace)) {
			continue
		}
		if e.selected {
			t.Selected, t.SelectedMilliCPU = t.Selected+1, t.SelectedMilliCPU+e.milliCPU
		}
		if e.canHost || serves {
			t.Hosts, t.HostMilliCPU = t.Hosts+1, t.HostMilliCPU+e.milliCPU
		}
		if e.schedulable {
			t.Schedulable++
		}
	}
	if r.cache.placement.exclusive != "" {
		t.PodsThatFit = max(1, len(domains))
	}
	return t
}

// admit notes whether a Node is down, and reports whether it still counts.
func (t *Count) admit(node *Node, now time.Time, grace time.Duration) bool {
	if t.All++; node.Ready {
		return true
	}
	t.Down++
	expires := node.Since.Add(grace)
	if now.Before(expires) && (t.Expires.IsZero() || expires.Before(t.Expires)) {
		t.Expires = expires
	}
	return now.Before(expires)
}
