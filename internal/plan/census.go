package plan

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
)

// notReadyGrace is how long a Node that is not ready still counts.
const notReadyGrace = 15 * time.Minute

// Census keeps running totals of Kubernetes' Nodes, so that neither one Node's
// change nor one plan costs more as the cluster grows. It is not safe for
// concurrent use.
type Census struct {
	entries      map[string]entry
	notReady     map[string]struct{}
	controlPlane map[string]struct{}
	byIP         map[string]string

	// What the totals were counted for.
	selectorText string
	selector     labels.Selector
	deployment   *appsv1.Deployment
	placement    placement

	totals  totals
	domains map[string]int
	// lastCordon is when a Node that can host DNS was last cordoned or uncordoned.
	lastCordon time.Time
}

type entry struct {
	*Host
	selected, canHost, open bool
	domain                  string
	cordonChanged           time.Time
}

type totals struct {
	nodes, hosts, open int
	milliCPU           int64
}

// LeftOut is a Kubernetes Node that the floor does not count.
type LeftOut struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// NewCensus returns a census of no Nodes.
func NewCensus() *Census {
	return &Census{
		entries:      map[string]entry{},
		notReady:     map[string]struct{}{},
		controlPlane: map[string]struct{}{},
		byIP:         map[string]string{},
		domains:      map[string]int{},
		selector:     labels.Everything(),
	}
}

// Set adds or updates a Node, and reports whether anything that matters has changed.
func (c *Census) Set(host *Host, now time.Time) bool {
	old, known := c.entries[host.Name]
	if known && old.equal(host) {
		return false
	}
	cordonChanged := old.cordonChanged
	if host.cordoned != (known && old.cordoned) {
		cordonChanged = now
	}
	c.Delete(host.Name)
	c.add(host, cordonChanged)
	return true
}

// Delete removes a Node.
func (c *Census) Delete(name string) {
	if old, known := c.entries[name]; known {
		c.count(old, -1)
		delete(c.entries, name)
		delete(c.notReady, name)
		delete(c.controlPlane, name)
		if c.byIP[old.ip()] == name {
			delete(c.byIP, old.ip())
		}
	}
}

// Names yields the name of every Node. The census may be changed meanwhile.
func (c *Census) Names() iter.Seq[string] { return maps.Keys(c.entries) }

// Host returns the named Node, or nil.
func (c *Census) Host(name string) *Host { return c.entries[name].Host }

// Locate returns the Node that a machine is, going by its address or else by its name.
func (c *Census) Locate(name, ip string) (string, bool) {
	if node, found := c.byIP[ip]; found {
		return node, true
	}
	for _, candidate := range []string{name, shortName(name)} {
		if _, found := c.entries[candidate]; found {
			return candidate, true
		}
	}
	return "", false
}

// ControlPlane returns the sorted names of the Nodes labelled as control plane.
func (c *Census) ControlPlane() []string { return slices.Sorted(maps.Keys(c.controlPlane)) }

func (c *Census) add(host *Host, cordonChanged time.Time) {
	node := host.node()
	e := entry{Host: host, cordonChanged: cordonChanged, selected: c.selector.Matches(labels.Set(node.Labels))}
	e.canHost, e.open = c.placement.hosting(host, node)
	if c.placement.exclusive != "" {
		e.domain = c.placement.domain(node)
	}
	c.entries[host.Name] = e
	c.byIP[host.ip()] = host.Name
	c.count(e, 1)
	if e.canHost && cordonChanged.After(c.lastCordon) {
		c.lastCordon = cordonChanged
	}
	if !host.ready {
		c.notReady[host.Name] = struct{}{}
	}
	if host.controlPlane() {
		c.controlPlane[host.Name] = struct{}{}
	}
}

func (c *Census) count(e entry, sign int) {
	c.totals.add(e, sign)
	if e.canHost && e.domain != "" {
		if c.domains[e.domain] += sign; c.domains[e.domain] == 0 {
			delete(c.domains, e.domain)
		}
	}
}

func (t *totals) add(e entry, sign int) {
	if e.selected {
		t.nodes += sign
		t.milliCPU += int64(sign) * e.milliCPU
	}
	if e.canHost {
		t.hosts += sign
	}
	if e.open {
		t.open += sign
	}
}

// aim counts again if the selector or the pod template is not the one counted for.
func (c *Census) aim(selector string, deployment *appsv1.Deployment) {
	counted := c.deployment
	c.deployment = deployment
	if selector == c.selectorText && counted != nil &&
		(counted == deployment || equality.Semantic.DeepEqual(&counted.Spec.Template, &deployment.Spec.Template)) {
		return
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		parsed = labels.Everything() // Parsing the manifest has checked it; counting too much is the safe side.
	}
	c.selectorText, c.selector = selector, parsed
	c.placement = placementOf(deployment.Namespace, &deployment.Spec.Template)
	c.totals, c.domains, c.lastCordon = totals{}, map[string]int{}, time.Time{}
	for _, e := range c.entries {
		c.add(e.Host, e.cordonChanged)
	}
}

// present returns the totals without the Nodes that are long gone, and when the next will be.
func (c *Census) present(now time.Time) (present totals, next time.Time) {
	present = c.totals
	for name := range c.notReady {
		if e := c.entries[name]; e.gone(now) {
			present.add(e, -1)
		} else {
			next = earliest(next, e.since.Add(notReadyGrace))
		}
	}
	return present, next
}

// capacity is the most pods that can ever run, or zero if nothing limits them.
func (c *Census) capacity() int {
	if c.placement.exclusive == "" {
		return 0
	}
	return max(1, len(c.domains))
}

func (e entry) gone(now time.Time) bool { return !e.ready && !now.Before(e.since.Add(notReadyGrace)) }

// LeftOut lists the Nodes that the last plan did not count, by name.
func (c *Census) LeftOut(now time.Time) []LeftOut {
	left := []LeftOut{}
	for name, e := range c.entries {
		switch {
		case !e.selected:
			left = append(left, LeftOut{name, fmt.Sprintf("does not match node-selector %q", c.selectorText)})
		case e.gone(now):
			left = append(left, LeftOut{name, fmt.Sprintf("NotReady for over %.0f minutes", notReadyGrace.Minutes())})
		}
	}
	slices.SortFunc(left, func(a, b LeftOut) int { return strings.Compare(a.Name, b.Name) })
	return left
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
