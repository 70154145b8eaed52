package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

const (
	// endpointRemovalTime lets kube-proxy stop using a marked pod. The mark's time is in whole seconds, so it may be one less.
	endpointRemovalTime = 3 * time.Second
	// minHealthyTime is how long a replacement stays ok before the fault counts as gone.
	minHealthyTime = 30 * time.Second
	// startingTime is how long a replacement on the same Node may take to become ready.
	startingTime = 2 * time.Minute
	// faultMemory is how long a Node is avoided after its last bad pod, and the longest wait for a replacement.
	faultMemory = time.Hour
	// maxReplacements may follow one another with no replacementsQuiet between them.
	maxReplacements   = 5
	replacementsQuiet = 10 * time.Minute
	// maxSpare bounds the replicas that are added, since those may land on the faulty Node too.
	maxSpare = 3
)

// Answers is how the pods answer queries. It is nil unless they have just been judged.
type Answers map[types.UID]Answer

// Answer is how one pod does.
type Answer struct {
	OK bool
	// Outlier is set for a bad pod among good ones, and Evictable once it has been so for long enough to be replaced.
	Outlier, Evictable bool
	// Why says what is wrong.
	Why string
}

// Replacement is the last eviction of a pod for its answers.
type Replacement struct {
	// Pod and Node are empty once its replacement has proven itself.
	Pod  string `json:"pod,omitempty"`
	Node string `json:"node,omitempty"`
	// Newest is when the newest pod then had been created, by the API server's clock. Any later one is a replacement.
	Newest intent.Instant `json:"newest,omitempty"`
	Last   intent.Instant `json:"last"`
	Count  int            `json:"count"`
}

// Faulty is the Nodes on which a replacement was no better than the pod before it.
type Faulty struct {
	// Nodes is their names with commas between, since a Memory must be comparable.
	Nodes string `json:"nodes"`
	// Spare is the number of replicas that are added for the pods on them, and Last is when that changed.
	Spare int            `json:"spare,omitempty"`
	Last  intent.Instant `json:"last"`
}

func (f Faulty) names() []string {
	return strings.FieldsFunc(f.Nodes, func(r rune) bool { return r == ',' })
}

func (f Faulty) has(node string) bool { return slices.Contains(f.names(), node) }

// FaultyNodes returns the Nodes that the fault of a pod is known to lie with.
func (m Memory) FaultyNodes() []string { return m.Faulty.names() }

// RecentlyFailedNodes returns the Nodes that have just had a bad pod.
func (m Memory) RecentlyFailedNodes() []string {
	if m.Replacement.Node == "" {
		return m.Faulty.names()
	}
	return append(m.Faulty.names(), m.Replacement.Node)
}

// Replacing reports whether the next step waits for Answers.
func (m Memory) Replacing() bool { return m.Replacement.Node != "" || m.Faulty.Spare > 0 }

// addSpare raises the floor by a replica for each pod on a faulty Node, as far as every limit allows.
func (p step) addSpare(d Derivation) Derivation {
	if !p.ownsMemory || !p.settings.Availability.Replace || d.Result.Winner == policy.TermCeiling {
		return d
	}
	d.Spare = p.memory.Faulty.Spare
	for _, limit := range []int{p.settings.Policy.Max, p.nodes.Capacity} {
		if limit > 0 {
			d.Spare = max(0, min(d.Spare, limit-d.Floor))
		}
	}
	if d.Spare > 0 {
		d.Floor += d.Spare
		d.Reason += fmt.Sprintf(", and %d in place of DNS on %s", d.Spare, strings.Join(p.memory.FaultyNodes(), ", "))
	}
	return d
}

// replacer is the step that takes pods out of service for their answers, and replaces them.
type replacer struct{ step }

// replace marks every outlier and, if the pods are to stay as they are otherwise, may evict one.
func (p replacer) replace(memory *Memory, mayEvict bool) []Action {
	if !p.settings.Availability.Replace {
		memory.Replacement, memory.Faulty = Replacement{}, Faulty{}
		return nil
	}
	if p.Answers != nil {
		p.updateFaultyNodes(memory)
	}
	p.forget(memory)
	for _, node := range memory.FaultyNodes() {
		if p.seen.Nodes.Schedulable(node) {
			p.report(finding.FaultyNode.New(
				fmt.Sprintf("a new DNS pod on %s was no better than the one that it replaced, so the fault lies with the Node", node),
				fmt.Sprintf(`run "kubectl cordon %s", and dnsfloor moves DNS off it; then look at its network, firewall and resolver`, node)))
		}
	}

	var marks, eviction []Action
	for _, pod := range p.seen.Pods {
		answer := p.Answers[pod.UID]
		if !answer.Outlier || (!pod.Ready && !pod.Quarantined) {
			continue
		}
		ready := p.seen.Ready()
		switch allowed := p.permit(lowering{from: ready, to: ready - 1}); {
		case allowed.to == ready:
			p.blocked(pod, allowed.why, "mend that, or delete the pod")
		case pod.Ready && ready-len(marks) > 1:
			marks = append(marks, Action{
				Kind: PodTakenOut, Summary: "Take pod " + pod.Name + " on " + pod.Node + " out of service",
				Write:  Mark{Pod: pod.Name, UID: pod.UID, Why: answer.Why},
				Change: intent.Change{What: "pod " + pod.Name + " on " + pod.Node, From: "ready", To: "not ready", Why: "it " + answer.Why},
			})
		case pod.Quarantined && answer.Evictable && mayEvict && eviction == nil:
			eviction = p.evict(pod, memory)
		}
	}
	return append(marks, eviction...)
}

// updateFaultyNodes notes what has become of the last replacement, and of the faulty Nodes.
func (p replacer) updateFaultyNodes(memory *Memory) {
	last, nodes := memory.Replacement, memory.FaultyNodes()
	for _, pod := range p.seen.Pods {
		if pod.Node != last.Node || pod.Name == last.Pod || last.Node == "" || slices.Contains(nodes, pod.Node) {
			continue
		}
		runs := !strings.Contains(pod.Reason, "BackOff") && !strings.Contains(pod.Reason, "ErrImage") // Those are no fault of the Node.
		neverReady := runs && !pod.Ready && !pod.Quarantined && pod.Created > last.Newest && p.reached(max(last.Last, pod.Created).Add(startingTime))
		if p.Answers[pod.UID].Outlier || neverReady {
			nodes = append(nodes, pod.Node)
		}
	}
	nodes = slices.DeleteFunc(nodes, p.recovered)
	spare := 0
	for _, pod := range p.seen.Pods {
		if slices.Contains(nodes, pod.Node) && !p.Answers[pod.UID].OK {
			spare++
		}
	}
	switch now := (Faulty{Nodes: strings.Join(nodes, ","), Spare: min(spare, maxSpare), Last: memory.Faulty.Last}); {
	case len(nodes) == 0:
		memory.Faulty = Faulty{}
	case now != memory.Faulty:
		now.Last = intent.InstantOf(p.Now)
		memory.Faulty = now
	}
	if pod, found := p.replacement(last); found && p.reached(pod.Since.Add(minHealthyTime)) {
		memory.Replacement = Replacement{Last: last.Last, Count: last.Count}
	}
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

// replacement returns a pod that has come since the last eviction, and serves.
func (p replacer) replacement(last Replacement) (Pod, bool) {
	at := slices.IndexFunc(p.seen.Pods, func(pod Pod) bool { return pod.Created > last.Newest && pod.Ready && p.Answers[pod.UID].OK })
	if at < 0 || last.Node == "" {
		return Pod{}, false
	}
	return p.seen.Pods[at], true
}

func (p replacer) forget(memory *Memory) {
	if last := memory.Replacement; last.Node != "" && p.reached(last.Last.Add(faultMemory)) ||
		last.Node == "" && last.Count > 0 && p.reached(last.Last.Add(replacementsQuiet)) {
		memory.Replacement = Replacement{}
	}
	if faulty := memory.Faulty; faulty.Nodes != "" && faulty.Spare == 0 && p.reached(faulty.Last.Add(faultMemory)) {
		memory.Faulty = Faulty{}
	}
}

// evict evicts a pod that is out of service, unless that would not help or must wait.
func (p replacer) evict(pod Pod, memory *Memory) []Action {
	last, budgets := memory.Replacement, p.seen.selectingBudgets()
	_, replaced := p.replacement(last)
	switch {
	case memory.Faulty.has(pod.Node) && p.seen.Nodes.Schedulable(pod.Node):
		// While it stays, it keeps the scheduler from putting the next pod there.
	case last.Node != "" && last.Pod != pod.Name && !replaced:
		p.blocked(pod, "the replacement for "+last.Pod+" is not ok yet", "see why; until then this pod is kept out of service")
	case last.Count >= maxReplacements:
		p.blocked(pod, fmt.Sprintf("%d pods have been replaced in quick succession", last.Count), "look for what they had in common")
	case !p.reached(latest(pod.Since.Add(endpointRemovalTime), last.Last.Add(settleTime))), len(budgets) > 1:
	case len(budgets) == 1 && !evictsUnready(budgets[0]):
		p.blocked(pod, "PodDisruptionBudget "+budgets[0].Name+" does not allow it", "give that budget unhealthyPodEvictionPolicy: AlwaysAllow")
	case p.confirmed():
		memory.Replacement = Replacement{Pod: pod.Name, Node: pod.Node, Last: intent.InstantOf(p.Now), Count: last.Count + 1}
		for _, other := range p.seen.Pods {
			memory.Replacement.Newest = max(memory.Replacement.Newest, other.Created)
		}
		return []Action{evicting(pod, "it "+p.Answers[pod.UID].Why)}
	}
	return nil
}

// evictsUnready reports whether a budget lets a pod that is not ready be evicted.
func evictsUnready(budget *policyv1.PodDisruptionBudget) bool {
	status := budget.Status
	return ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow ||
		status.DisruptionsAllowed > 0 || (status.DesiredHealthy > 0 && status.CurrentHealthy >= status.DesiredHealthy)
}

func (p replacer) blocked(pod Pod, why, remedy string) {
	p.report(finding.ReplaceBlocked.New(fmt.Sprintf("pod %s on %s is not replaced, because %s", pod.Name, pod.Node, why), remedy))
}
