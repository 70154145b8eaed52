package nodecache

import (
	"math"
	"slices"
)

// This file predicts where the default scheduler puts the next pod. It knows nothing of resources, nor of
// other workloads' pods, so whoever acts on it must be ready for the scheduler to disagree.

// place stands for the Nodes of one group that have the same number of pods.
type place struct {
	*group
	pods, nodes int
	// avoid is set for Nodes that should get no pod.
	avoid bool
}

// layout is where the pods are, with every Node in one of the places.
type layout struct {
	*placement
	places []place
	// inDomain counts the pods for each key and value.
	inDomain []map[string]int
}

func newLayout(p *placement, places []place) layout {
	l := layout{placement: p, places: slices.DeleteFunc(places, func(at place) bool { return at.nodes == 0 })}
	for key := range p.keys {
		counts := map[string]int{}
		for _, at := range l.places {
			counts[at.domains[key]] += at.pods * at.nodes
		}
		l.inDomain = append(l.inDomain, counts)
	}
	return l
}

// count returns the pods in a place's domain, and whether it has the label for one.
func (l layout) count(at place, key int) (int, bool) {
	if key == byNode {
		return at.pods, true
	}
	return l.inDomain[key][at.domains[key]], at.domains[key] != ""
}

// domains returns how many domains the places are in, and the fewest pods in any of them.
func (l layout) domains(places []place, key int) (n, fewest int) {
	seen, fewest := map[string]bool{}, math.MaxInt
	for _, at := range places {
		pods, _ := l.count(at, key)
		if fewest = min(fewest, pods); key == byNode {
			n += at.nodes
		} else {
			seen[at.domains[key]] = true
		}
	}
	return n + len(seen), fewest
}

// labelled reports whether a place has the label of every rule.
func (l layout) labelled(at place, rules []spreadRule) bool {
	return !slices.ContainsFunc(rules, func(rule spreadRule) bool { return rule.key != byNode && at.domains[rule.key] == "" })
}

func filter(places []place, keep func(place) bool) []place {
	return slices.DeleteFunc(slices.Clone(places), func(at place) bool { return !keep(at) })
}

// feasible returns the places that the pod's hard constraints allow.
func (l layout) feasible() []place {
	allowed := filter(l.places, func(at place) bool { return at.schedulable && l.labelled(at, l.hard) })
	if l.exclusive != "" {
		allowed = filter(allowed, func(at place) bool {
			pods, labelled := l.count(at, l.exclusiveKey)
			return at.pods == 0 && (pods == 0 || !labelled)
		})
	}
	for _, rule := range l.hard {
		domains, fewest := l.domains(filter(l.places, func(at place) bool {
			return l.labelled(at, l.hard) && (at.matches || rule.ignoresAffinity) && (at.schedulable || !at.matches || !rule.honoursTaints)
		}), rule.key)
		if domains < rule.minDomains {
			fewest = 0
		}
		allowed = filter(allowed, func(at place) bool {
			pods, _ := l.count(at, rule.key)
			return pods+1-fewest <= rule.maxSkew
		})
	}
	return allowed
}

// The scheduler brings each plugin's scores into the range up to maxScore, and weighs them so.
const (
	maxScore           = 100
	taintWeight        = 3
	nodeAffinityWeight = 2
	podAffinityWeight  = 2
	spreadWeight       = 2
)

// choices returns the places that tie for the highest score.
func (l layout) choices() (best []place) {
	places := l.feasible()
	if len(places) == 0 {
		return nil
	}
	var avoided, preferred, affinity []int
	for _, at := range places {
		avoided, preferred, affinity = append(avoided, at.avoided), append(preferred, at.preferred), append(affinity, l.affinity(at))
	}
	avoided, preferred = scaled(avoided, 0), scaled(preferred, 0)
	affinity, spread := scaled(affinity, slices.Min(affinity)), l.spreadScores(places)

	highest := math.MinInt
	for i, at := range places {
		score := nodeAffinityWeight*preferred[i] + podAffinityWeight*affinity[i] + spreadWeight*spread[i] - taintWeight*avoided[i]
		if score > highest {
			highest, best = score, nil
		}
		if score == highest {
			best = append(best, at)
		}
	}
	return best
}

// scaled maps low to 0 and the highest value to maxScore.
func scaled(values []int, low int) []int {
	span := max(1, slices.Max(values)-low)
	for i, value := range values {
		values[i] = maxScore * (value - low) / span
	}
	return values
}

func (l layout) affinity(at place) (score int) {
	for _, rule := range l.pods {
		if pods, labelled := l.count(at, rule.key); labelled {
			score += rule.weight * pods
		}
	}
	return score
}

// spreadScores gives nothing to a Node that lacks the label of one of the pod's own constraints.
func (l layout) spreadScores(places []place) []int {
	scored := func(at place) bool { return l.defaulted || l.labelled(at, l.soft) }
	costs := make([]float64, len(places))
	for _, rule := range l.soft {
		domains, _ := l.domains(filter(places, scored), rule.key)
		for i, at := range places {
			if pods, labelled := l.count(at, rule.key); labelled {
				costs[i] += float64(pods)*math.Log(float64(domains+2)) + float64(rule.maxSkew-1)
			}
		}
	}
	lowest, highest := math.Inf(1), 0.0
	for i, at := range places {
		if costs[i] = math.Round(costs[i]); scored(at) {
			lowest, highest = min(lowest, costs[i]), max(highest, costs[i])
		}
	}
	scores := make([]int, len(places))
	for i, at := range places {
		if scored(at) {
			scores[i] = int(maxScore - maxScore*(costs[i]-lowest)/max(1, highest))
		}
	}
	return scores
}
