package plan

import (
	"cmp"
	"slices"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/english"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// This file says which pods go when the count falls, and takes them out of service first.
// A ReplicaSet deletes the pods that are not ready before any other, so that also steers its choice.

const (
	// endpointRemovalTime lets kube-proxy stop using a marked pod. The mark's time is in whole seconds, so it may be one less.
	endpointRemovalTime = 3 * time.Second
	// longestLeave ends the wait where many pods go: each kubelet undoes a mark once in ten seconds, so one always has just done so.
	longestLeave = 7 * time.Second
)

// standing says how soon a pod goes. The highest goes first.
type standing int

const (
	serving standing = iota
	// unwanted is a new pod that nobody has just judged, or that is on a Node to avoid.
	unwanted
	// setAside is out of service by a mark alone.
	setAside
	doubted
	unready
	bad
	unproven
)

func (p step) standingOf(pod Pod, trusted types.UID) standing {
	isNew := p.memory.Added.brought(pod)
	judged := isNew && pod.UID != trusted
	_, avoided := p.memory.Setbacks.avoids(p, pod.Node)
	answer, works := p.Answers[pod.UID], pod.Ready || pod.leaving() || pod.Quarantined()
	switch {
	case judged && (!works || p.Answers != nil && !answer.right()):
		return unproven
	case pod.UID == trusted && pod.Node == "":
		return serving
	case pod.UID == trusted:
	case p.wrong(pod), p.dead(pod):
		return bad
	case !works, !pod.Ready && p.Answers != nil && !answer.OK:
		return unready
	case answer.Doubted, p.Answers != nil && !answer.OK:
		return doubted
	case !pod.Ready:
		return setAside
	}
	if isNew && (avoided || judged && p.Answers == nil) {
		return unwanted
	}
	return serving
}

// worst returns the pods that DNS needs least: by their standing, then from the most crowded zone and Node, then
// the newest. The trusted pod, if there is one, is taken to be as good as its place.
func (p step) worst(count int, trusted types.UID) (chosen []Pod) {
	type candidate struct {
		Pod
		standing standing
		zone     string
	}
	var candidates []candidate
	inZone, onNode := map[string]int{}, map[string]int{}
	for _, pod := range p.seen.Pods {
		c := candidate{pod, p.standingOf(pod, trusted), p.seen.Nodes.Zone(pod.Node)}
		if candidates = append(candidates, c); pod.Node != "" {
			inZone[c.zone]++
			onNode[pod.Node]++
		}
	}
	for range count {
		c := slices.MaxFunc(candidates, func(a, b candidate) int {
			return cmp.Or(cmp.Compare(a.standing, b.standing), inZone[a.zone]-inZone[b.zone], onNode[a.Node]-onNode[b.Node], cmp.Compare(a.Created, b.Created))
		})
		if chosen = append(chosen, c.Pod); c.Node != "" {
			inZone[c.zone]--
			onNode[c.Node]--
		}
		candidates = slices.DeleteFunc(candidates, func(other candidate) bool { return other.Name == c.Name })
	}
	return chosen
}

// leavingFirst has actions that lower the replicas wait until the pods that will go have been out of service
// for long enough, so that no query is lost even if they exit at once.
func (p step) leavingFirst(actions []Action) []Action {
	var (
		excess int
		fall   []Write
		marked []types.UID
	)
	for _, action := range actions {
		switch write := action.Write.(type) {
		case PatchHPA:
			fall = append(fall, write)
		case PatchDeployment:
			if action.Lowers {
				excess, fall = len(p.seen.Pods)-write.Replicas, append(fall, write)
			}
		case Mark:
			marked = append(marked, write.Pods...)
		}
	}
	if excess <= 0 {
		return actions
	}
	going := p.worst(excess, "")
	actions = append(p.evictionsFor(going, fall), actions...)
	out := p.outOfService(going)
	for i, action := range actions {
		_, marks := action.Write.(Mark)
		actions[i].Waits = !out && !marks
	}
	if ready := slices.DeleteFunc(going, func(pod Pod) bool { return !pod.Ready || slices.Contains(marked, pod.UID) }); len(ready) > 0 {
		return append([]Action{marking(PodLeaving, LeavingReason, "the count is about to fall", ready...)}, actions...)
	}
	return actions
}

// outOfService reports whether kube-proxy has had time to leave all these pods.
func (p step) outOfService(pods []Pod) bool {
	var due, limit time.Time
	for _, pod := range pods {
		if pod.Ready {
			return false
		}
		if pod.marked() {
			due = latest(due, pod.Since.Add(endpointRemovalTime))
		}
		if pod.leaving() {
			limit = earliest(limit, pod.Since.Add(longestLeave))
		}
	}
	return p.reached(earliest(due, limit))
}

// evictionsFor leaves the ReplicaSet no choice where it could choose worse: it then deletes the evicted pod's
// pending replacement. A kubelet may undo a bad pod's mark at the last moment, and a good pod may be out of service too.
func (p step) evictionsFor(going []Pod, fall []Write) (evictions []Action) {
	if p.seen.evictionRefused() != "" {
		return nil
	}
	othersUnready := slices.ContainsFunc(p.seen.Pods, func(pod Pod) bool { return !pod.Ready && !slices.Contains(going, pod) })
	for _, pod := range going {
		if pod.IP != "" && (othersUnready || p.suspect(pod)) {
			eviction := evicting(pod, "so that it is the one that goes")
			eviction.Part, eviction.Write = PodsPart, Evict{Pod: pod.Name, UID: pod.UID, Before: fall}
			evictions = append(evictions, eviction)
		}
	}
	return evictions
}

// suspect reports whether a pod would do harm if it stayed, and its kubelet could put it back in service.
func (p step) suspect(pod Pod) bool {
	return p.wrong(pod) || p.Answers[pod.UID].Doubted || p.standingOf(pod, "") == unproven
}

// mayEvict reports whether a pod that is out of service can be evicted now, for a ReplicaSet to replace it.
// That the Deployment's status has followed the mark shows that a controller manager is there to do so.
func (p step) mayEvict(pod Pod) bool {
	return p.outOfService([]Pod{pod}) && int(p.seen.Deployment.Status.ReadyReplicas) <= p.seen.Ready() && p.confirmed()
}

// evictionRefused says why Kubernetes would not evict a pod that is out of service, if it would not.
func (s Snapshot) evictionRefused() string {
	budgets := s.selectingBudgets()
	if len(budgets) > 1 {
		return "several PodDisruptionBudgets select it"
	}
	for _, budget := range budgets {
		status := budget.Status
		if ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") != policyv1.AlwaysAllow &&
			status.DisruptionsAllowed < 1 && (status.DesiredHealthy == 0 || status.CurrentHealthy < status.DesiredHealthy) {
			return "PodDisruptionBudget " + budget.Name + " does not allow it"
		}
	}
	return ""
}

func marking(kind Kind, reason, why string, pods ...Pod) Action {
	what, mark := english.Count(len(pods), "pod"), Mark{Reason: reason, Message: why}
	if len(pods) == 1 {
		what = "pod " + pods[0].Name + " on " + pods[0].Node
	}
	for _, pod := range pods {
		mark.Pods = append(mark.Pods, pod.UID)
	}
	return Action{
		Kind: kind, Part: PodsPart, Summary: "Take " + what + " out of service", Write: mark,
		Change: intent.Change{What: what, From: "ready", To: "not ready", Why: why},
	}
}

func evicting(pod Pod, why string) Action {
	return Action{
		Kind: PodEvicted, Summary: "Evict pod " + pod.Name + " from " + pod.Node, Write: Evict{Pod: pod.Name, UID: pod.UID}, Lowers: true,
		Change: intent.Change{What: "pod " + pod.Name + " on " + pod.Node, From: "running", To: "evicted", Why: why},
	}
}
