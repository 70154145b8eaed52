package nodecache

import (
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
	copied := New()
	copied.entries = maps.Clone(r.cache.entries)
	copied.CountFor(selector, deployment)
	return Reader{copied}
}

// Len is the number of Nodes.
func (r Reader) Len() int { return len(r.cache.entries) }

// Get returns the named Node, or nil.
func (r Reader) Get(name string) *Node { return r.cache.entries[name].Node }

// Locate returns the Node that a machine is, going by its address or else by its name. It guesses at no domain.
func (r Reader) Locate(name, ip string) (string, bool) {
	if node, found := r.cache.byIP[ip]; found {
		return node, true
	}
	node, found := r.Named(name)
	return node, found && len(node) <= len(name)
}

// Named returns the Node that a machine's name means: ctl01 may be ctl01.maas, or the other way round.
func (r Reader) Named(name string) (string, bool) {
	for _, candidate := range []string{name, shortName(name)} {
		if _, found := r.cache.entries[candidate]; found {
			return candidate, true
		}
	}
	node, found := r.cache.byShortName[name]
	return node, found
}

// ControlPlane returns the sorted names of the Nodes labelled as control plane.
func (r Reader) ControlPlane() []string { return slices.Sorted(maps.Keys(r.cache.controlPlane)) }

// Schedulable reports whether the named Node could take a DNS pod now.
func (r Reader) Schedulable(name string) bool { return r.cache.entries[name].schedulable }

// All yields every Node, in no order.
func (r Reader) All(yield func(*Node) bool) {
	for _, e := range r.cache.entries {
		if !yield(e.Node) {
			return
		}
	}
}

// Selects reports whether the node selector matches the named Node.
func (r Reader) Selects(name string) bool { return r.cache.entries[name].selected }

// LastCordon is when a Node that can host DNS was last cordoned or uncordoned.
func (r Reader) LastCordon() time.Time { return r.cache.lastCordon }
