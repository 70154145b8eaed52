package plan_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/nodecache"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	byHost = corev1.LabelHostname
	byZone = corev1.LabelTopologyZone
	soft   = corev1.ScheduleAnyway
	hard   = corev1.DoNotSchedule
)

func spreadOver(key string, when corev1.UnsatisfiableConstraintAction, maxSkew int32) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, corev1.TopologySpreadConstraint{
			TopologyKey: key, WhenUnsatisfiable: when, MaxSkew: maxSkew, LabelSelector: &metav1.LabelSelector{MatchLabels: dnsLabels},
		})
	}
}

func preferApart(spec *corev1.PodSpec) {
	spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: byHost, LabelSelector: &metav1.LabelSelector{MatchLabels: dnsLabels}},
		}},
	}}
}

func preferZoneA(spec *corev1.PodSpec) {
	spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: byZone, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}},
		}}},
	}}
}

func ratherNot(n *corev1.Node) {
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "suspect", Effect: corev1.TaintEffectPreferNoSchedule})
}

// zoned has Nodes whose names begin with their zones, and holds DNS at the number of pods.
func zoned(t require.TestingT, nodes, pods []string) *world {
	w := newWorld(t).withManifest(fmt.Sprintf("policy: {min: %d, max: %[1]d}", len(pods)))
	w.cache.Delete("n0")
	for _, name := range nodes {
		w.setInZone(name)
	}
	w.resize()
	w.placePods(pods...)
	return w
}

func (w *world) setInZone(name string, options ...nodeOption) {
	w.setNode(name, append(options, labelled(byZone, name[:1]))...)
}

// nextEviction returns the Node from which a pod is evicted once all has settled, if one is.
func (w *world) nextEviction() string {
	before := slices.Clone(w.seen.Pods)
	w.after(time.Minute)
	for _, pod := range before {
		if !slices.Contains(w.seen.Pods, pod) {
			return pod.Node
		}
	}
	return ""
}

func TestAPodIsMovedOnlyWhereTheSchedulerWouldDoBetter(t *testing.T) {
	template := func(edits ...func(*corev1.PodSpec)) func(*world) {
		return func(w *world) {
			for _, edit := range edits {
				w.editTemplate(edit)
			}
		}
	}
	oneZone, oneNode := []string{"a1", "a2", "a3"}, []string{"a1", "a1", "a1"}
	for name, c := range map[string]struct {
		pods    []string
		arrange func(*world)
		from    string
	}{
		"the default spreading":          {oneZone, template(), "a1"},
		"kubeadm":                        {oneZone, template(preferApart), "a1"},
		"Canonical Kubernetes":           {oneZone, template(preferApart, spreadOver(byZone, soft, 1), spreadOver(byHost, soft, 1)), "a1"},
		"one pod a Node":                 {oneZone, template(antiAffinity(byHost, dnsLabels)), "a1"},
		"a hard spread over zones":       {oneZone, template(spreadOver(byZone, hard, 1)), "a1"},
		"one that the pods meet":         {oneZone, template(spreadOver(byZone, hard, 3)), ""},
		"a spread over hosts alone":      {oneZone, template(spreadOver(byHost, soft, 1)), ""},
		"that, from one Node":            {oneNode, template(spreadOver(byHost, soft, 1)), "a1"},
		"a label that no Node has":       {oneNode, template(spreadOver("rack", soft, 1)), ""},
		"a preference for this zone":     {oneZone, template(preferZoneA), ""},
		"the other zones are suspect":    {oneZone, func(w *world) { w.setInZone("b1", ratherNot); w.setInZone("c1", ratherNot) }, ""},
		"the last zone is empty":         {[]string{"a1", "b1", "a2"}, template(), "a1"},
		"every zone has one":             {[]string{"a1", "b1", "c1"}, template(), ""},
		"the fullest zone goes first":    {[]string{"a1", "a2", "a3", "b1", "b1"}, template(), "a1"},
		"a hard spread would allow none": {[]string{"a1", "a1", "a1", "a2", "a3", "b1"}, func(w *world) { template(spreadOver(byHost, hard, 1))(w); w.setInZone("c1", tainted("gpu")) }, ""},
	} {
		w := zoned(t, []string{"a1", "a2", "a3", "b1", "c1"}, c.pods)
		c.arrange(w)
		assert.Equal(t, c.from, w.nextEviction(), name)
	}
}

func TestAllOfDNSInOneZoneOfSeveralIsReported(t *testing.T) {
	w := zoned(t, []string{"a1", "a2"}, []string{"a1", "a2"})
	health := func() []finding.Finding { return plan.Health(w.intent, w.seen, w.decide(plan.Request{}), w.now) }
	w.setNode("unlabelled")
	w.setInZone("b1", tainted("gpu"))
	require.Empty(t, health())

	w.setInZone("b1")
	require.Equal(t, []finding.Code{finding.SingleZone}, codes(health()))
	assert.Contains(t, health()[0].Message, "in zone a, though b could")
	w.editTemplate(spreadOver(byHost, soft, 1))
	assert.Contains(t, health()[0].Remedy, "topology spread constraint")

	w.placePods("a1", "b1")
	assert.Empty(t, health())
}

// cluster is a random one, with a scheduler that goes Node by Node where the planner's goes by groups.
type cluster struct {
	*world
	nodes, open []string
}

func drawCluster(t *rapid.T) cluster {
	name := rapid.StringMatching("[abc][1-4]")
	nodes := rapid.SliceOfNDistinct(name, 1, 9, rapid.ID).Draw(t, "nodes")
	c := cluster{world: zoned(t, nodes, rapid.SliceOfN(rapid.SampledFrom(nodes), 2, 9).Draw(t, "pods")), nodes: nodes}
	for _, node := range nodes {
		if rapid.IntRange(0, 5).Draw(t, "tainted") == 5 {
			c.setInZone(node, tainted("gpu"))
		} else {
			c.open = append(c.open, node)
		}
	}
	for _, key := range []string{byHost, byZone} {
		if when := rapid.SampledFrom([]corev1.UnsatisfiableConstraintAction{"", soft, hard}).Draw(t, key); when != "" {
			c.editTemplate(spreadOver(key, when, rapid.Int32Range(1, 3).Draw(t, "maxSkew")))
		}
	}
	if rapid.Bool().Draw(t, "apart") {
		c.editTemplate(preferApart)
	}
	return c
}

func domainOf(node, key string) string {
	if key == byZone {
		return node[:1]
	}
	return node
}

// beside counts the pods in a Node's domain.
func (c cluster) beside(node, key string) (pods int) {
	for _, pod := range c.seen.Pods {
		if domainOf(pod.Node, key) == domainOf(node, key) {
			pods++
		}
	}
	return pods
}

func (c cluster) crowding() (crowding nodecache.Crowding) {
	for _, pod := range c.seen.Pods {
		crowding.Zones, crowding.Nodes = crowding.Zones+c.beside(pod.Node, byZone), crowding.Nodes+c.beside(pod.Node, byHost)
	}
	return crowding
}

// choices returns the Nodes that tie for the next pod.
func (c cluster) choices() []string {
	spec := c.seen.Deployment.Spec.Template.Spec
	if len(spec.TopologySpreadConstraints) == 0 {
		spreadOver(byHost, soft, 3)(&spec)
		spreadOver(byZone, soft, 5)(&spec)
	}
	nodes := slices.DeleteFunc(slices.Clone(c.open), func(node string) bool {
		return slices.ContainsFunc(spec.TopologySpreadConstraints, func(rule corev1.TopologySpreadConstraint) bool {
			return rule.WhenUnsatisfiable == hard && slices.ContainsFunc(c.nodes, func(other string) bool {
				return c.beside(node, rule.TopologyKey)+1-c.beside(other, rule.TopologyKey) > int(rule.MaxSkew)
			})
		})
	})
	if len(nodes) == 0 {
		return nil
	}
	costs, pods, scores := map[string]int{}, map[string]int{}, map[string]int{}
	for _, node := range nodes {
		cost := 0.0
		for _, rule := range spec.TopologySpreadConstraints {
			domains := map[string]bool{}
			for _, other := range nodes {
				domains[domainOf(other, rule.TopologyKey)] = true
			}
			if rule.WhenUnsatisfiable == soft {
				cost += float64(c.beside(node, rule.TopologyKey))*math.Log(float64(len(domains)+2)) + float64(rule.MaxSkew-1)
			}
		}
		costs[node], pods[node] = int(math.Round(cost)), c.beside(node, byHost)
	}
	bounds := func(values map[string]int) (int, int) {
		sorted := slices.Sorted(maps.Values(values))
		return sorted[0], sorted[len(sorted)-1]
	}
	for _, node := range nodes {
		cheapest, dearest := bounds(costs)
		scores[node] = 100 * (dearest + cheapest - costs[node]) / max(1, dearest)
		if low, high := bounds(pods); spec.Affinity != nil && high > low {
			scores[node] += 100 * (high - pods[node]) / (high - low)
		}
	}
	_, best := bounds(scores)
	return slices.DeleteFunc(nodes, func(node string) bool { return scores[node] < best })
}

func (c cluster) replaceOn(node string) {
	nodes := []string{node}
	for _, pod := range c.seen.Pods {
		nodes = append(nodes, pod.Node)
	}
	c.placePods(nodes...)
}

func TestEveryEvictionImprovesTheSpread(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		for before := c.crowding(); c.nextEviction() != ""; before = c.crowding() {
			require.NotEmpty(t, c.choices(), "the replacement fits nowhere")
			c.replaceOn(rapid.SampledFrom(c.choices()).Draw(t, "choice"))
			require.Negative(t, c.crowding().Compare(before))
		}
	})
}

func TestRebalancingEndsWhateverTheSchedulerDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		for best, inVain := c.crowding(), 0; c.nextEviction() != ""; {
			require.Less(t, inVain, 3)
			c.replaceOn(rapid.SampledFrom(c.nodes).Draw(t, "choice"))
			if inVain++; c.crowding().Compare(best) < 0 {
				best, inVain = c.crowding(), 0
			}
		}
	})
}

func TestNoPodIsMovedInTrouble(t *testing.T) {
	troubles := map[string]func(cluster){
		"a pod is not ready": func(c cluster) { c.seen.Pods[0].Ready = false },
		"a pod is missing":   func(c cluster) { c.seen.Pods = c.seen.Pods[1:] },
		"a rollout":          func(c cluster) { c.seen.Pods[0].ReplicaSet = "coredns-2" },
		"an outage":          func(c cluster) { c.setNodes(0, 10, notReady) },
		"a drain":            func(c cluster) { c.setNode("drained", cordoned) },
		"a strict budget":    func(c cluster) { c.ownBudget().Status.DisruptionsAllowed = 0 },
		"a pause":            func(c cluster) { c.seen.Deployment.Annotations[intent.PausedAnnotation] = "true" },
		"a partial view":     func(c cluster) { c.seen.Forbidden = []plan.Access{plan.WatchBudgets} },
		"a dead Node that looks Ready": func(c cluster) {
			c.setInZone("d1")
			c.seen.Lingering = []plan.Pod{{Node: "d1", OnDeadNode: true}}
		},
	}
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		troubles[rapid.SampledFrom(slices.Sorted(maps.Keys(troubles))).Draw(t, "trouble")](c)
		require.Empty(t, c.nextEviction())
	})
}

// BenchmarkNodeEventInZones is BenchmarkNodeEvent over three zones, with the pods spread, and with a preference that keeps them from it.
func BenchmarkNodeEventInZones(b *testing.B) {
	for name, zones := range map[string]int{"spread": 3, "held in one": 1} {
		for _, size := range []int{500, 5000, 50000} {
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				var nodes, pods []string
				for i := range size {
					if nodes = append(nodes, fmt.Sprintf("%c%d", 'a'+i%3, i)); len(pods) < 30 && i%3 < zones {
						pods = append(pods, nodes[i])
					}
				}
				w := zoned(b, nodes, pods).editTemplate(preferZoneA)
				require.Empty(b, w.nextEviction())
				flip := []*corev1.Node{w.node("b1", labelled(byZone, "b"), labelled("a", "b")), w.node("b1", labelled(byZone, "b"))}
				w.wait(time.Hour)
				for i := 0; b.Loop(); i++ {
					w.cache.Set(nodecache.Trim(flip[i%2]), w.now)
					plan.Decide(w.intent, w.seen, plan.Request{Now: w.now})
				}
			})
		}
	}
}
