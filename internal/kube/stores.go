package kube

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/plan/nodecache"
)

// objectStore keeps whole objects, those that are wanted only.
type objectStore[Object object] struct {
	wanted  func(Object) bool
	objects map[string]Object
}

func newObjectStore[Object object](wanted func(Object) bool) *objectStore[Object] {
	return &objectStore[Object]{wanted: wanted, objects: map[string]Object{}}
}

func (s *objectStore[Object]) put(o Object) bool {
	if !s.wanted(o) {
		return s.drop(o.GetName())
	}
	old, known := s.objects[o.GetName()]
	s.objects[o.GetName()] = o
	return !known || old.GetResourceVersion() != o.GetResourceVersion()
}

func (s *objectStore[Object]) drop(name string) bool {
	_, known := s.objects[name]
	delete(s.objects, name)
	return known
}

func (s *objectStore[Object]) names() iter.Seq[string] { return maps.Keys(s.objects) }

func (s *objectStore[Object]) sorted() []Object {
	return slices.SortedFunc(maps.Values(s.objects), func(a, b Object) int { return strings.Compare(a.GetName(), b.GetName()) })
}

// nodeStore fills the cache of Nodes.
type nodeStore struct{ nodeCache *nodecache.Cache }

func (s nodeStore) put(host *nodecache.Node) bool { return s.nodeCache.Set(host, time.Now()) }
func (s nodeStore) names() iter.Seq[string]       { return s.nodeCache.Names() }

func (s nodeStore) drop(name string) bool {
	s.nodeCache.Delete(name)
	return true
}

// replica is a pod that the target's selector matches, and whether it is one of its live replicas.
type replica struct {
	plan.Pod
	live bool
	// daemonSet is its owner, if that is one.
	daemonSet string
}

// podStore keeps the live replicas, and the pods of a DaemonSet.
type podStore struct {
	byName map[string]replica
	// summary is nil until it is next needed.
	summary *podSummary
}

type podSummary struct {
	pods      []plan.Pod
	spread    plan.Spread
	daemonSet string
}

func (s *podStore) put(r replica) bool {
	if !r.live && r.daemonSet == "" {
		return s.drop(r.Name)
	}
	changed := s.byName[r.Name] != r
	s.byName[r.Name], s.summary = r, nil
	return changed
}

func (s *podStore) drop(name string) bool {
	_, known := s.byName[name]
	delete(s.byName, name)
	s.summary = nil
	return known
}

func (s *podStore) names() iter.Seq[string] { return maps.Keys(s.byName) }

func (s *podStore) summed() *podSummary {
	if s.summary == nil {
		s.summary = &podSummary{pods: make([]plan.Pod, 0, len(s.byName))}
		for _, name := range slices.Sorted(s.names()) {
			if r := s.byName[name]; r.live {
				s.summary.pods = append(s.summary.pods, r.Pod)
			} else {
				s.summary.daemonSet = r.daemonSet
			}
		}
		s.summary.spread = plan.SpreadOf(s.summary.pods)
	}
	return s.summary
}
