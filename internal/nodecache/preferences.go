package nodecache

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"
)

// preferences are what the scheduler goes by when it chooses among the Nodes that can host a pod.
type preferences struct {
	// keys are the Node labels that the rules name, with the zone's first.
	keys []string
	// hard and soft are the topology spread constraints. Where the pod has none, soft holds the scheduler's defaults.
	hard, soft []spreadRule
	defaulted  bool
	// pods are the terms of preferred affinity among the pods themselves.
	pods  []affinityRule
	nodes *nodeaffinity.PreferredSchedulingTerms
}

// A rule's key is an index into keys, or byNode.
const (
	byNode = -1
	byZone = 0
)

type spreadRule struct {
	key, maxSkew, minDomains int
	// A constraint counts the Nodes that the pod cannot run on as well, unless it says otherwise.
	ignoresAffinity, honoursTaints bool
}

// affinityRule has a negative weight for anti-affinity.
type affinityRule struct{ key, weight int }

func preferencesOf(namespace string, template *corev1.PodTemplateSpec) preferences {
	p := preferences{keys: []string{corev1.LabelTopologyZone}, defaulted: len(template.Spec.TopologySpreadConstraints) == 0}
	if p.defaulted {
		p.soft = []spreadRule{{key: byNode, maxSkew: 3}, {key: byZone, maxSkew: 5}}
	}
	for _, c := range template.Spec.TopologySpreadConstraints {
		if !Selects(c.LabelSelector, template.Labels) {
			continue
		}
		rule := spreadRule{
			key: p.index(c.TopologyKey), maxSkew: int(c.MaxSkew), minDomains: int(ptr.Deref(c.MinDomains, 1)),
			ignoresAffinity: ptr.Deref(c.NodeAffinityPolicy, "") == corev1.NodeInclusionPolicyIgnore,
			honoursTaints:   ptr.Deref(c.NodeTaintsPolicy, "") == corev1.NodeInclusionPolicyHonor,
		}
		if c.WhenUnsatisfiable == corev1.ScheduleAnyway {
			p.soft = append(p.soft, rule)
		} else {
			p.hard = append(p.hard, rule)
		}
	}

	addTerms := func(terms []corev1.WeightedPodAffinityTerm, sign int) {
		for _, term := range terms {
			if selectsOwn(term.PodAffinityTerm, namespace, template) {
				p.pods = append(p.pods, affinityRule{p.index(term.PodAffinityTerm.TopologyKey), sign * int(term.Weight)})
			}
		}
	}
	affinity := ptr.Deref(template.Spec.Affinity, corev1.Affinity{})
	if affinity.PodAffinity != nil {
		addTerms(affinity.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution, 1)
	}
	if affinity.PodAntiAffinity != nil {
		addTerms(affinity.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution, -1)
	}
	if affinity.NodeAffinity != nil {
		// The API server has checked the terms, and without them the worst is an eviction in vain.
		p.nodes, _ = nodeaffinity.NewPreferredSchedulingTerms(affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	return p
}

func selectsOwn(term corev1.PodAffinityTerm, namespace string, template *corev1.PodTemplateSpec) bool {
	return (len(term.Namespaces) == 0 || slices.Contains(term.Namespaces, namespace)) && Selects(term.LabelSelector, template.Labels)
}

// index returns a label's place in keys, adding it if need be.
func (p *preferences) index(label string) int {
	if label == corev1.LabelHostname {
		return byNode
	}
	if !slices.Contains(p.keys, label) {
		p.keys = append(p.keys, label)
	}
	return slices.Index(p.keys, label)
}

// traits are all that tells one Node from another to the scheduler, but for its pods and its resources.
type traits struct {
	// values has the Node's value for each of the keys, with commas between. That of a missing label is empty.
	values string
	// matches is set if the pod's required node affinity does.
	matches, schedulable bool
	// preferred is the score of the pod's preferred node affinity, and avoided counts the PreferNoSchedule taints that it does not tolerate.
	preferred, avoided int
}

// group is the Nodes that have the same traits. A large cluster has few groups, so a decision need not visit each Node.
type group struct {
	traits
	// domains are the values, one by one.
	domains []string
	// zone is the number of its zone.
	zone, nodes int
}

func (p *placement) traitsOf(host *Node, node *corev1.Node, matches, schedulable bool) traits {
	t := traits{values: node.Labels[corev1.LabelTopologyZone], matches: matches, schedulable: schedulable}
	for _, key := range p.keys[byZone+1:] {
		t.values += "," + node.Labels[key]
	}
	if p.nodes != nil {
		t.preferred = int(p.nodes.Score(node))
	}
	for i, taint := range host.taints {
		if !blocksScheduling(&taint) && !p.tolerates(host.taints[i:i+1], nil) {
			t.avoided++
		}
	}
	return t
}

// groupOf returns the group with these traits, which may have no Node yet.
func (c *Cache) groupOf(t traits) *group {
	g, known := c.groups[t]
	if !known {
		g = &group{traits: t, domains: strings.Split(t.values, ",")}
		if _, numbered := c.zones[g.domains[byZone]]; !numbered {
			c.zones[g.domains[byZone]] = len(c.zones)
		}
		g.zone, c.groups[t] = c.zones[g.domains[byZone]], g
	}
	return g
}
