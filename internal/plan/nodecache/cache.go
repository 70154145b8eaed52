// Package nodecache keeps the little that dnsfloor needs of Kubernetes' Nodes, and counts them.
package nodecache

import (
	"iter"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

// Cache holds Kubernetes' Nodes, each with how it counts for one node selector and
// one pod template. It is not safe for concurrent use.
type Cache struct {
	entries map[string]entry
	// byIP has several Nodes for an address where a new machine has that of one which lingers.
	byIP, byShortName index

	// What the entries were judged for.
	selectorText string
	selector     labels.Selector
	deployment   *appsv1.Deployment
	placement    placement

	// lastReady is when the last of the Nodes that can host DNS became ready.
	lastReady time.Time
	// lastCordon is when a Node that can host DNS was last cordoned or uncordoned.
	lastCordon time.Time
}

type entry struct {
	*Node
	selected, canHost, schedulable, controlPlane bool
	domain, zone                                 string
	cordonChanged                                time.Time
}

// New returns a cache of no Nodes.
func New() *Cache {
	return &Cache{
		entries: map[string]entry{}, byIP: index{}, byShortName: index{},
		selector: labels.Everything(), placement: placementOf("", &corev1.PodTemplateSpec{}),
	}
}

// Set adds or updates a Node, and reports whether anything that matters has changed.
func (c *Cache) Set(host *Node, now time.Time) bool {
	old, known := c.entries[host.Name]
	if known && old.equal(host) {
		return false
	}
	cordonChanged := old.cordonChanged
	if host.cordoned != (known && old.cordoned) {
		cordonChanged = now
	}
	c.Delete(host.Name)
	c.byIP.add(host.ip(), host.Name)
	c.byShortName.add(manifest.ShortName(host.Name), host.Name)
	if c.judge(host, cordonChanged).canHost && host.Ready && host.Since.After(c.lastReady) {
		if c.lastReady = host.Since; now.Before(host.Since) {
			c.lastReady = now // Nothing is to wait for a Node whose clock is fast.
		}
	}
	return true
}

// Delete removes a Node.
func (c *Cache) Delete(name string) {
	if old, known := c.entries[name]; known {
		c.byIP.remove(old.ip(), name)
		c.byShortName.remove(manifest.ShortName(name), name)
		delete(c.entries, name)
	}
}

// Names yields the name of every Node. The cache may be changed meanwhile.
func (c *Cache) Names() iter.Seq[string] { return maps.Keys(c.entries) }

func (c *Cache) judge(host *Node, cordonChanged time.Time) entry {
	node := host.node()
	e := entry{Node: host, cordonChanged: cordonChanged, selected: c.selector.Matches(labels.Set(node.Labels)), controlPlane: isControlPlane(node)}
	if e.zone = node.Labels[corev1.LabelTopologyZone]; c.placement.matches(node) {
		e.canHost, e.schedulable = c.placement.hosting(host)
	}
	if c.placement.exclusive != "" {
		e.domain = c.placement.domain(node)
	}
	if e.canHost && cordonChanged.After(c.lastCordon) {
		c.lastCordon = cordonChanged
	}
	c.entries[host.Name] = e
	return e
}

// CountFor has the Nodes count for a node selector and a Deployment's pod template. It judges them afresh if either has changed.
func (c *Cache) CountFor(selector string, deployment *appsv1.Deployment) {
	current := c.countsFor(selector, deployment)
	if c.deployment == nil {
		c.lastCordon = time.Time{} // Until now, every Node has passed for one that can host DNS.
	}
	if c.deployment = deployment; current {
		return
	}
	parsed, err := labels.Parse(selector)
	if err != nil {
		parsed = labels.Everything() // Parsing the manifest has checked it; counting too much is the safe side.
	}
	c.selectorText, c.selector = selector, parsed
	c.placement = placementOf(deployment.Namespace, &deployment.Spec.Template)
	for _, e := range c.entries {
		c.judge(e.Node, e.cordonChanged)
	}
}

func (c *Cache) countsFor(selector string, deployment *appsv1.Deployment) bool {
	return selector == c.selectorText && c.deployment != nil &&
		(c.deployment == deployment || equality.Semantic.DeepEqual(&c.deployment.Spec.Template, &deployment.Spec.Template))
}
