package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

const (
	// settleTime is how long pods and Nodes have been as they are before a pod is evicted.
	settleTime = 10 * time.Second
	// stoppingTime is twice the usual grace period of a pod.
	stoppingTime = time.Minute
	// maxEvictions is the number of attempts in a row that may leave things no better.
	maxEvictions = 3
)

// spreader is the step that evicts a pod so that another can take a better place.
type spreader struct{ step }

// spread returns the eviction to make, if any, and the attempts to remember.
func (p spreader) spread(ownFloor int, attempts Evictions) ([]Action, Evictions) {
	evictions := append(p.rebalance(&attempts), p.unblockRollout(ownFloor, &attempts)...)
	return evictions, attempts
}

// eviction is a pod that should go.
type eviction struct {
	victim Pod
	// attempts says how things stand, so that an eviction which changes nothing is noticed.
	attempts Evictions
	// problem says what is wrong, and benefit what the eviction should bring.
	problem, benefit string
	// blocked is reported when a rule or a budget forbids the eviction, and stopped, with advice, after too many attempts.
	blocked, stopped finding.Code
	advice           string
	endsRollout      bool
}

// evict evicts one pod if it may, and counts the attempt in memory.
func (p spreader) evict(e eviction, memory *Evictions) []Action {
	attempts := e.attempts
	attempts.Hosts = p.nodes.Schedulable
	if last := *memory; last.ReplicaSet == attempts.ReplicaSet && last.crowding().Compare(attempts.crowding()) <= 0 && last.Hosts >= attempts.Hosts {
		attempts = last
	}
	ready := p.seen.Ready()
	allowed := p.permit(lowering{from: ready, to: ready - 1, endsRollout: e.endsRollout})

	switch budgets := p.seen.selectingBudgets(); {
	case attempts.Count >= maxEvictions:
		p.report(e.stopped.New(fmt.Sprintf("%s, and %d attempts to evict have not helped", e.problem, attempts.Count), e.advice))
	case allowed.to == ready:
		p.report(e.blocked.New(fmt.Sprintf("%s, and no pod is evicted because %s", e.problem, allowed.why), "fix that first"))
	case len(budgets) > 1:
		// Kubernetes would refuse, as the finding several-budgets says.
	case len(budgets) == 1 && budgets[0].Status.DisruptionsAllowed < 1:
		p.report(e.blocked.New(fmt.Sprintf("%s, and PodDisruptionBudget %s allows no eviction", e.problem, budgets[0].Name), "loosen that budget"))
	case p.confirmed():
		attempts.Count, attempts.Last = attempts.Count+1, intent.InstantOf(p.Now)
		*memory = attempts
		return []Action{evicting(e.victim, e.problem+", and "+e.benefit)}
	}
	return nil
}

func evicting(pod Pod, why string) Action {
	return Action{
		Kind: PodEvicted, Summary: "Evict pod " + pod.Name + " from " + pod.Node, Write: Evict{Pod: pod.Name, UID: pod.UID}, Lowers: true,
		Change: intent.Change{What: "pod " + pod.Name + " on " + pod.Node, From: "running", To: "evicted", Why: why},
	}
}

// unblockRollout evicts an old pod where only one pod fits a Node, and the floor has left none free for a new one.
// It does so only while every replica is ready, so a new pod that never works costs one old pod and no more.
func (p spreader) unblockRollout(ownFloor int, memory *Evictions) []Action {
	deployment, pods, replicas := p.seen.Deployment, p.seen.Pods, p.seen.Replicas()
	if len(p.seen.Spread.replicaSets) < 2 || replicas < 2 || ownFloor < replicas ||
		deployment.Spec.Paused || deployment.Status.ObservedGeneration < deployment.Generation {
		return nil
	}
	at := slices.IndexFunc(pods, func(pod Pod) bool {
		return p.keptOutByOldPods(pod) && p.seen.Spread.replicaSets[pod.ReplicaSet] == int(deployment.Status.UpdatedReplicas)
	})
	if at < 0 {
		return nil
	}
	waiting := pods[at]
	old := slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool {
		return pod.ReplicaSet == waiting.ReplicaSet || !pod.Ready || !p.seen.Nodes.Schedulable(pod.Node)
	})
	starting := slices.ContainsFunc(pods, func(pod Pod) bool { return !pod.Ready && !pod.Unschedulable })
	available := p.seen.Spread.since.Add(time.Duration(deployment.Spec.MinReadySeconds) * time.Second)
	if len(old) == 0 || starting || !p.quietSince(waiting.Since, available, memory.Last.Add(0)) {
		return nil
	}
	const problem = "the rollout waits for a Node that has no DNS pod"
	if ready := p.seen.Ready(); ready < replicas {
		// An old pod that is still stopping cannot be seen, and may be about to make room.
		if p.reached(latest(waiting.Since, memory.Last.Add(0)).Add(stoppingTime)) {
			p.report(finding.RolloutBlocked.New(fmt.Sprintf("%s, and no pod is evicted because only %d of %d replicas are ready", problem, ready, replicas),
				`add a Node or, if there are fewer Nodes for good, run "dnsfloor resize --allow-shrink"`))
		}
		return nil
	}
	return p.evict(eviction{
		victim: old[0], attempts: Evictions{ReplicaSet: waiting.ReplicaSet, Crowding: len(old)}, endsRollout: true,
		problem: problem, benefit: "the new pod can take this one's place",
		blocked: finding.RolloutBlocked, stopped: finding.RolloutBlocked,
		advice: "give the Deployment strategy.rollingUpdate.maxUnavailable: 1, or add a Node",
	}, memory)
}

// keptOutByOldPods reports whether the scheduler blames the rule of one pod a Node for not placing a pod.
func (p spreader) keptOutByOldPods(pod Pod) bool {
	blames := func(cause string) bool { return pod.Unschedulable && strings.Contains(pod.Reason, cause) }
	return blames("existing pods anti-affinity") || (p.nodes.PodsThatFit > 0 && (blames("anti-affinity") || blames("free ports")))
}

// quietSince reports whether each of the moments is settleTime ago.
func (p spreader) quietSince(moments ...time.Time) bool {
	return p.reached(latest(moments...).Add(settleTime))
}

func latest(moments ...time.Time) time.Time { return slices.MaxFunc(moments, time.Time.Compare) }
