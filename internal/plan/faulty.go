package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// An eviction does not get DNS off a faulty Node, since the scheduler favours the Node that has just been emptied.
// Nor does a mark, since each time that the kubelet undoes one, kube-proxy uses the pod for a second. So a spare replica
// is added while the bad pod holds its place, and then taken away again: a ReplicaSet deletes unready pods first.

const (
	// startingTime is how long a replacement on the same Node may take to become ready.
	startingTime = 2 * time.Minute
	// avoidTime is how long rebalancing avoids a faulty Node, and retryTime how long its fault is remembered after that.
	avoidTime = time.Hour
	retryTime = 24 * time.Hour
	// maxSpare bounds the replicas that are added, since those may land on the faulty Node too.
	maxSpare = 3
	// kubeletPeriod is how often a kubelet restores the status of its pods.
	kubeletPeriod = 10 * time.Second
)

// Faulty is the Nodes on which a replacement was no better than the pod before it.
type Faulty struct {
	// Nodes is their names with commas between, since a Memory must be comparable.
	Nodes string `json:"nodes"`
	// Retry names, in the same way, those that are no longer avoided, and have yet to run a good pod.
	Retry string `json:"retry,omitempty"`
	// Spare is the number of replicas that are added for the pods on Nodes.
	Spare int `json:"spare,omitempty"`
	// Last is when any of this changed.
	Last intent.Instant `json:"last"`
}

func splitNames(names string) []string {
	return strings.FieldsFunc(names, func(r rune) bool { return r == ',' })
}

func (f Faulty) has(node string) bool { return slices.Contains(splitNames(f.Nodes), node) }

// FaultyNodes returns the Nodes that the fault of a pod is known to lie with.
func (m Memory) FaultyNodes() []string { return splitNames(m.Faulty.Nodes) }

// RecentlyFailedNodes returns the Nodes that have had a bad pod, and no good one since.
func (m Memory) RecentlyFailedNodes() []string {
	return slices.Concat(m.FaultyNodes(), splitNames(m.Faulty.Retry), splitNames(m.Replacement.Node))
}

// AwaitsAnswers reports whether the pods must be judged even if none fails.
func (m Memory) AwaitsAnswers(pods []Pod) bool {
	nodes := m.RecentlyFailedNodes()
	return m.Replacing() || slices.ContainsFunc(pods, func(pod Pod) bool { return pod.Ready && slices.Contains(nodes, pod.Node) })
}

// mayAddTo reports whether the floor may rise for a while. It may not at the ceiling,
// nor under a higher count that is someone else's, which the fall afterwards might not give back.
func (p *facts) mayAddTo(d Derivation) bool {
	current := p.floorBefore()
	return p.ownsMemory && (current <= d.Floor || current == p.memory.Wrote) && d.Result.Winner != policy.TermCeiling
}

// readyOffFaultyNodes leaves out the pods that are ready only until they are marked again.
func (p *facts) readyOffFaultyNodes() int {
	ready := p.seen.Ready()
	for _, node := range p.memory.FaultyNodes() {
		ready -= p.seen.Spread.ready[node]
	}
	return ready
}

// addSpare raises the floor by a replica for each pod on a faulty Node, as far as every limit allows.
func (p step) addSpare(d Derivation) Derivation {
	if !p.mayAddTo(d) || !p.settings.Availability.Replace {
		return d
	}
	d.Extra = p.memory.Faulty.Spare
	for _, limit := range []int{p.settings.Policy.Max, p.nodes.PodsThatFit} {
		if limit > 0 {
			d.Extra = max(0, min(d.Extra, limit-d.Floor))
		}
	}
	if d.Extra > 0 {
		d.Floor += d.Extra
		d.Reason += fmt.Sprintf(", and %d in place of DNS on %s", d.Extra, strings.Join(p.memory.FaultyNodes(), ", "))
	}
	return d
}

// updateFaulty adds the Nodes on which a replacement has failed, and drops those that have recovered.
func (p replacer) updateFaulty(faulty Faulty, last Replacement) Faulty {
	nodes, retry := splitNames(faulty.Nodes), splitNames(faulty.Retry)
	for _, pod := range p.seen.Pods {
		failsAgain := p.Answers[pod.UID].Outlier && slices.Contains(retry, pod.Node)
		if (failsAgain || p.failsInPlaceOf(last, pod)) && !slices.Contains(nodes, pod.Node) {
			nodes = append(nodes, pod.Node)
		}
	}
	nodes = slices.DeleteFunc(nodes, p.recovered)
	retry = slices.DeleteFunc(retry, func(node string) bool { return slices.Contains(nodes, node) || p.recovered(node) })

	updated := Faulty{Nodes: strings.Join(nodes, ","), Retry: strings.Join(retry, ","), Spare: p.sparesFor(nodes), Last: faulty.Last}
	switch {
	case len(nodes)+len(retry) == 0:
		return Faulty{}
	case updated != faulty:
		updated.Last = intent.InstantOf(p.Now)
	}
	return updated
}

// failsInPlaceOf reports whether a pod is on the Node of the last one that was evicted, and does no better.
func (p replacer) failsInPlaceOf(last Replacement, pod Pod) bool {
	if last.Node == "" || pod.Node != last.Node || pod.Name == last.Pod {
		return false
	}
	runs := !strings.Contains(pod.Reason, "BackOff") && !strings.Contains(pod.Reason, "ErrImage") // Those are no fault of the Node.
	starting := runs && !pod.Ready && !pod.Quarantined && pod.Created > last.Newest
	return p.Answers[pod.UID].Outlier || (starting && p.reached(max(last.Last, pod.Created).Add(startingTime)))
}

// recovered reports whether a Node has DNS pods, and all are ok.
func (p replacer) recovered(node string) (ok bool) {
	for _, pod := range p.seen.Pods {
		if pod.Node == node {
			if ok = p.Answers[pod.UID].OK; !ok {
				break
			}
		}
	}
	return ok
}

// sparesFor returns one replica for each bad pod on the faulty Nodes, or none once those pods can go.
func (p replacer) sparesFor(faultyNodes []string) int {
	bad, evictable := 0, true
	for _, pod := range p.seen.Pods {
		if answer := p.Answers[pod.UID]; slices.Contains(faultyNodes, pod.Node) && !answer.OK {
			bad, evictable = bad+1, evictable && answer.Evictable
		}
	}
	if bad > 0 && evictable && p.floorServesOutside(faultyNodes) {
		return 0
	}
	return min(bad, maxSpare)
}

// floorServesOutside reports whether good pods on two or more other Nodes make up the whole floor.
func (p replacer) floorServesOutside(nodes []string) bool {
	good, hosts := 0, map[string]bool{}
	for _, pod := range p.seen.Pods {
		if pod.Ready && p.Answers[pod.UID].OK && !slices.Contains(nodes, pod.Node) && p.reached(pod.Since.Add(settleTime)) {
			good, hosts[pod.Node] = good+1, true
		}
	}
	return good >= p.Floor-p.Extra && len(hosts) >= 2
}

// onlyBadPodsWouldGo reports whether a ReplicaSet that had to delete so many pods now would pick quarantined ones on faulty Nodes.
func (p step) onlyBadPodsWouldGo(count int) bool {
	for _, pod := range p.seen.Pods {
		if pod.Quarantined && p.memory.Faulty.has(pod.Node) && p.Answers[pod.UID].Evictable && p.markHolds(pod.Since) {
			count--
		}
	}
	return count <= 0
}

// markHolds reports whether the controller manager has had time to see a mark, and the kubelet is not about to undo it.
func (p step) markHolds(marked time.Time) bool {
	const margin = 3 * time.Second
	undone := marked.Add(kubeletPeriod)
	return p.reached(marked.Add(endpointRemovalTime)) && (p.Now.Before(undone.Add(-margin)) || p.reached(undone.Add(margin)))
}

// expireFaulty lets rebalancing try the faulty Nodes again when they have long had no pod, and in the end forgets them.
func (p replacer) expireFaulty(faulty Faulty) Faulty {
	occupied := slices.ContainsFunc(p.seen.Pods, func(pod Pod) bool { return faulty.has(pod.Node) })
	switch {
	case faulty.Nodes != "" && !occupied && p.reached(faulty.Last.Add(avoidTime)):
		return Faulty{Retry: strings.Trim(faulty.Nodes+","+faulty.Retry, ","), Last: intent.InstantOf(p.Now)}
	case faulty.Nodes == "" && faulty.Retry != "" && p.reached(faulty.Last.Add(retryTime)):
		return Faulty{}
	}
	return faulty
}

func (p replacer) reportFaulty(faulty Faulty) {
	for _, node := range splitNames(faulty.Nodes) {
		if p.seen.Nodes.Schedulable(node) {
			p.report(finding.FaultyNode.New(
				fmt.Sprintf("a new DNS pod on %s was no better than the one that it replaced, so the fault lies with the Node", node),
				fmt.Sprintf(`run "kubectl cordon %s", and look at its network, firewall and resolver; this clears when a DNS pod there is ok, or after an hour with none`, node)))
		}
	}
}
