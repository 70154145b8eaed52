package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// This file replaces the pods of a Node that failover has found dead.
//
// Such a Node looks Ready for about 50 s. Were its pod evicted then, the Node would have the fewest pods, so the
// scheduler would prefer it, and a hard spread would allow no other. So the pod stays, where it still counts, and
// the floor rises by a stand-in. Once that serves, the floor falls, and the ReplicaSet removes what is not ready.

const (
	// deadTime is longer than the 10 s in which a live kubelet undoes a wrong marking.
	deadTime = 12 * time.Second
	// maxStranded bounds the further stand-ins for those that the scheduler put on a dead Node too.
	maxStranded = 3
)

// loss is what the dead Nodes have taken with them.
type loss struct {
	// onDeadNode are the pods that were marked deadTime ago. stranded counts the others that cannot start where they are.
	onDeadNode []Pod
	stranded   int
	nodes      []string
}

func (l loss) pods() int { return len(l.onDeadNode) + min(l.stranded, maxStranded) }

// lostPods is zero while dnsfloor may not replace them.
func (p step) lostPods() (l loss) {
	if !p.seen.anyOnDeadNode() || !p.settings.Availability.Replace || FailoverOff(p.in, p.seen) != "" {
		return l
	}
	dead := map[string]bool{}
	for _, pod := range slices.Concat(p.seen.Pods, p.seen.Lingering) {
		if pod.OnDeadNode && p.reached(pod.Since.Add(deadTime)) {
			dead[pod.Node] = true
		}
	}
	for _, pod := range p.seen.Pods {
		switch {
		case pod.OnDeadNode && dead[pod.Node]:
			l.onDeadNode = append(l.onDeadNode, pod)
		case !pod.Ready && len(dead) > 0 && (dead[pod.Node] || p.seen.onDownNode(pod)):
			l.stranded++ // A Node that ran no DNS pod can have died with the rest of its zone.
		}
	}
	l.nodes = slices.Sorted(maps.Keys(dead))
	return l
}

func (s Snapshot) anyOnDeadNode() bool { return s.Spread.onDeadNode || len(s.Lingering) > 0 }

// onDownNode reports whether Kubernetes knows that a pod's Node is not ready.
func (s Snapshot) onDownNode(pod Pod) bool {
	node := s.Nodes.Get(pod.Node)
	return node != nil && !node.Ready
}

// hidesDeadNode reports whether a dead Node still looks Ready, so that the scheduler may choose it, or others that died with it.
func (s Snapshot) hidesDeadNode() bool {
	return slices.ContainsFunc(s.Lingering, func(pod Pod) bool { return s.Nodes.Schedulable(pod.Node) })
}

// addStandIns raises the floor by a replica for each lost pod, until enough others are ready and as far as every limit allows.
func (p step) addStandIns(d Derivation) Derivation {
	lost := p.lostPods()
	if lost.pods() == 0 || !p.mayAddTo(d) || p.readyOffFaultyNodes() >= d.Floor-d.Extra {
		return d
	}
	d.StandIns = lost.pods()
	for _, limit := range []int{p.settings.Policy.Max, p.nodes.PodsThatFit, p.accountLimit()} {
		if limit > 0 {
			d.StandIns = max(0, min(d.StandIns, limit-d.Floor))
		}
	}
	if d.StandIns > 0 {
		d.Floor, d.Extra = d.Floor+d.StandIns, d.Extra+d.StandIns
		d.Reason += fmt.Sprintf(", and %d while DNS moves off %s", d.StandIns, strings.Join(lost.nodes, ", "))
	}
	return d
}

// endStandIns lowers the floor towards what it was before the stand-ins, and reports whether that is the fall to make.
// It needs no shrink delay, since the ReplicaSet removes first the pods that are not ready, and there are enough of those.
func (p sizer) endStandIns(s *sizing, least int) bool {
	to := max(least, s.memory.BeforeStandIns)
	if s.memory.BeforeStandIns == 0 || to >= s.current || p.seen.Ready() > to {
		return false
	}
	if p.confirmed() {
		s.kind, s.why = FloorLowered, "the replicas that were added for a dead Node are no longer needed, and only pods that are not ready go"
		s.set(to)
	}
	return true
}

// noteStandIns remembers the floor from before the stand-ins, for as long as endStandIns may have to return to it.
func (p sizer) noteStandIns(s *sizing) {
	before := &s.memory.BeforeStandIns
	switch base := max(*before, p.Floor); {
	case p.StandIns > 0 && s.value > s.current && *before == 0:
		*before = s.current
	case p.StandIns == 0 && (s.value <= base || s.value != s.memory.Wrote || p.seen.Ready() > base):
		*before = 0
	}
}

// evictFromDeadNode evicts a dead Node's pod that has no stand-in, once Kubernetes too knows that its Node is down.
// It cannot go on without end, since only a pod that has served is ever marked.
func (p step) evictFromDeadNode() []Action {
	lost, replicas, ready := p.lostPods(), p.seen.Replicas(), p.seen.Ready()
	at := slices.IndexFunc(lost.onDeadNode, p.seen.onDownNode)
	covered := p.StandIns == lost.pods() && replicas <= p.Floor
	noRoom := p.nodes.Schedulable == 0 || (p.nodes.PodsThatFit > 0 && replicas >= p.nodes.PodsThatFit)
	if at < 0 || covered || noRoom {
		return nil
	}
	pod, budgets := lost.onDeadNode[at], p.seen.selectingBudgets()
	blocked := func(why, remedy string) {
		p.report(finding.ReplaceBlocked.New(fmt.Sprintf("pod %s on the dead Node %s is not replaced, because %s", pod.Name, pod.Node, why), remedy))
	}
	switch allowed := p.permit(lowering{from: ready + 1, to: ready}); {
	case allowed.to > ready:
		blocked(allowed.why, "mend that, or delete the pod")
	case len(budgets) > 1:
		// Kubernetes would refuse, as the finding several-budgets says.
	case len(budgets) == 1 && !evictsUnready(budgets[0]):
		blocked("PodDisruptionBudget "+budgets[0].Name+" does not allow it", "give that budget unhealthyPodEvictionPolicy: AlwaysAllow")
	case p.confirmed():
		action := evicting(pod, "its Node is dead and NotReady")
		action.Write = Evict{Pod: pod.Name, UID: pod.UID, OnDeadNode: true}
		return []Action{action}
	}
	return nil
}
