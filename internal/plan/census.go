package plan

import (
	"iter"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
)

// Census keeps running totals of Kubernetes' Nodes, so that neither one Node's
// change nor one plan costs more as the cluster grows. It is not safe for
// concurrent use.
type Census struct {
	entries      map[string]entry
	notReady     map[string]struct{}
	controlPlane map[string]struct{}
	byIP         map[string]string
	// byShortName holds the names that have a domain, by their first label.
	byShortName map[string]string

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
	// relevant counts the Nodes that are selected or can host DNS.
	nodes, hosts, open, relevant int
	milliCPU, hostMilliCPU       int64
}

// NewCensus returns a census of no Nodes.
func NewCensus() *Census {
	return &Census{
		entries:      map[string]entry{},
		notReady:     map[string]struct{}{},
		controlPlane: map[string]struct{}{},
		byIP:         map[string]string{},
		byShortName:  map[string]string{},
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
		if c.byShortName[shortName(name)] == name {
			delete(c.byShortName, shortName(name))
		}
	}
}

// Names yields the name of every Node. The census may be changed meanwhile.
func (c *Census) Names() iter.Seq[string] { return maps.Keys(c.entries) }

// Host returns the named Node, or nil.
func (c *Census) Host(name string) *Host { return c.entries[name].Host }

// Locate returns the Node that a machine is, going by its address or else by its name. It guesses at no domain.
func (c *Census) Locate(name, ip string) (string, bool) {
	if node, found := c.byIP[ip]; found {
		return node, true
	}
	node, found := c.named(name)
	return node, found && len(node) <= len(name)
}

// named returns the Node that a machine's name means: ctl01 may be ctl01.maas, or the other way round.
func (c *Census) named(name string) (string, bool) {
	for _, candidate := range []string{name, shortName(name)} {
		if _, found := c.entries[candidate]; found {
			return candidate, true
		}
	}
	node, found := c.byShortName[name]
	return node, found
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
	if short := shortName(host.Name); short != host.Name {
		c.byShortName[short] = host.Name
	}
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
		t.hostMilliCPU += int64(sign) * e.milliCPU
	}
	if e.selected || e.canHost {
		t.relevant += sign
	}
	if e.open {
		t.open += sign
	}
}

// aim counts again if the selector or the pod template is not the one counted for.
func (c *Census) aim(selector string, deployment *appsv1.Deployment) {
	counted := c.deployment
	c.deployment = deployment
	sameTemplate := counted != nil && (counted == deployment || equality.Semantic.DeepEqual(&counted.Spec.Template, &deployment.Spec.Template))
	if selector == c.selectorText && sameTemplate {
		return
	}
	if counted == nil {
		c.lastCordon = time.Time{} // Until now, every Node has passed for one that can host DNS.
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		parsed = labels.Everything() // Parsing the manifest has checked it; counting too much is the safe side.
	}
	c.selectorText, c.selector = selector, parsed
	c.placement = placementOf(deployment.Namespace, &deployment.Spec.Template)
	c.totals, c.domains = totals{}, map[string]int{}
	for _, e := range c.entries {
		c.add(e.Host, e.cordonChanged)
	}
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
