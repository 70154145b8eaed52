package kube

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// objectShelf keeps whole objects, those that are wanted only.
type objectShelf[Object object] struct {
	wanted  func(Object) bool
	objects map[string]Object
}

func newObjectShelf[Object object](wanted func(Object) bool) *objectShelf[Object] {
	return &objectShelf[Object]{wanted: wanted, objects: map[string]Object{}}
}

func whole[Object object](o Object) Object { return o }

func (s *objectShelf[Object]) put(o Object) bool {
	if !s.wanted(o) {
		return s.drop(o.GetName())
	}
	old, known := s.objects[o.GetName()]
	s.objects[o.GetName()] = o
	return !known || old.GetResourceVersion() != o.GetResourceVersion()
}

func (s *objectShelf[Object]) drop(name string) bool {
	_, known := s.objects[name]
	delete(s.objects, name)
	return known
}

func (s *objectShelf[Object]) names() iter.Seq[string] { return maps.Keys(s.objects) }

func (s *objectShelf[Object]) sorted() []Object {
	return slices.SortedFunc(maps.Values(s.objects), func(a, b Object) int { return strings.Compare(a.GetName(), b.GetName()) })
}

// nodeShelf feeds the census.
type nodeShelf struct{ census *plan.Census }

func (s nodeShelf) put(host *plan.Host) bool { return s.census.Set(host, time.Now()) }
func (s nodeShelf) names() iter.Seq[string]  { return s.census.Names() }

func (s nodeShelf) drop(name string) bool {
	s.census.Delete(name)
	return true
}

// replica is a pod that the target's selector matches, and whether it is one of its live replicas.
type replica struct {
	plan.Pod
	live bool
}

// podShelf keeps the live replicas in order, so that a plan need not sort them.
type podShelf struct {
	pods []plan.Pod
	// spread is nil until it is next needed.
	spread *plan.Spread
}

func (s *podShelf) currentSpread() plan.Spread {
	if s.spread == nil {
		s.spread = new(plan.SpreadOf(s.pods))
	}
	return *s.spread
}

func (s *podShelf) put(r replica) bool {
	s.spread = nil
	if !r.live {
		return s.drop(r.Name)
	}
	at, known := s.find(r.Name)
	if !known {
		s.pods = slices.Insert(s.pods, at, r.Pod)
		return true
	}
	changed := s.pods[at] != r.Pod
	s.pods[at] = r.Pod
	return changed
}

func (s *podShelf) drop(name string) bool {
	s.spread = nil
	at, known := s.find(name)
	if known {
		s.pods = slices.Delete(s.pods, at, at+1)
	}
	return known
}

func (s *podShelf) names() iter.Seq[string] {
	names := make([]string, len(s.pods))
	for i, pod := range s.pods {
		names[i] = pod.Name
	}
	return slices.Values(names)
}

func (s *podShelf) find(name string) (int, bool) {
	return slices.BinarySearchFunc(s.pods, name, func(pod plan.Pod, name string) int { return strings.Compare(pod.Name, name) })
}
