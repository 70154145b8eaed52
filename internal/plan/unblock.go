package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

const (
	// stoppingTime is twice the usual grace period of a pod.
	stoppingTime = time.Minute
	// maxEvictions is the number of attempts in a row that may leave a rollout no further.
	maxEvictions = 3
)

// unblockRollout evicts an old pod where only one pod fits a Node, and the floor has left none free for a new one. It is the one
// case in which a pod that works goes first. It does so only while every replica is ready, so a new pod that never works costs one old pod.
func (p step) unblockRollout(setbacks *Setbacks) []Action {
	deployment, pods, replicas := p.seen.Deployment, p.seen.Pods, p.seen.Replicas()
	if len(p.seen.Spread.replicaSets) < 2 || replicas < 2 || deployment.Spec.Paused || deployment.Status.ObservedGeneration < deployment.Generation {
		return nil
	}
	at := slices.IndexFunc(pods, func(pod Pod) bool {
		return p.keptOutByOldPods(pod) && p.seen.Spread.replicaSets[pod.ReplicaSet] == int(deployment.Status.UpdatedReplicas)
	})
	if at < 0 || slices.ContainsFunc(pods, func(pod Pod) bool { return !pod.Ready && !pod.leaving() && !pod.Unschedulable }) {
		return nil
	}
	waiting, last := pods[at], setbacks.Attempts
	working := slices.DeleteFunc(slices.Clone(pods), func(pod Pod) bool { return pod.Unschedulable })
	old := slices.DeleteFunc(slices.Clone(working), func(pod Pod) bool { return pod.ReplicaSet == waiting.ReplicaSet || !p.seen.Nodes.Schedulable(pod.Node) })
	var available time.Time
	for _, pod := range working {
		if pod.ReplicaSet == waiting.ReplicaSet {
			available = latest(available, pod.Since.Add(time.Duration(deployment.Spec.MinReadySeconds)*time.Second))
		}
	}
	if len(old) == 0 || !p.quietSince(waiting.Since, available, last.Last.Add(0)) {
		return nil
	}

	const problem = "the rollout waits for a Node that has no DNS pod"
	blocked := func(why, remedy string) {
		p.report(finding.RolloutBlocked.New(problem + ", and " + why).Advise(remedy))
	}
	victim, subject, budgets := old[0], fmt.Sprint(waiting.ReplicaSet, "/", len(old)), p.seen.selectingBudgets()
	switch allowed := p.permit(lowering{from: len(working), to: len(working) - 1, endsRollout: true}); {
	case len(working) < replicas:
		// An old pod that is still stopping cannot be seen, and may be about to make room.
		if p.reached(latest(waiting.Since, last.Last.Add(0)).Add(stoppingTime)) {
			blocked(fmt.Sprintf("no pod is evicted because only %d of %d replicas are ready", len(working), replicas),
				finding.RolloutBlocked.Remedy())
		}
	case last.For == subject && last.Count >= maxEvictions && last.Hosts >= p.nodes.Schedulable:
		blocked(fmt.Sprintf("%d evictions have not helped", last.Count), "give the Deployment strategy.rollingUpdate.maxUnavailable: 1, or add a Node")
	case allowed.to == len(working):
		blocked("no pod is evicted because "+allowed.why, p.whileKept(victim))
	case len(budgets) > 1:
		// Kubernetes would refuse, as the finding several-budgets says.
	case victim.Ready && len(budgets) == 1 && budgets[0].Status.DisruptionsAllowed < 1:
		blocked("PodDisruptionBudget "+budgets[0].Name+" allows no eviction", "loosen that budget")
	case victim.Ready:
		if p.seen.Ready() == len(working) && p.confirmed() {
			return []Action{marking(PodLeaving, LeavingReason, problem, victim)}
		}
	case p.mayEvict(victim):
		setbacks.fail(p, subject, "") // It has helped if the next one has another subject.
		return []Action{evicting(victim, problem+", and the new pod can take this one's place")}
	}
	return nil
}

// keptOutByOldPods reports whether the scheduler blames the rule of one pod a Node for not placing a pod.
func (p step) keptOutByOldPods(pod Pod) bool {
	blames := func(cause string) bool { return pod.Unschedulable && strings.Contains(pod.Reason, cause) }
	return blames("existing pods anti-affinity") || (p.nodes.PodsThatFit > 0 && (blames("anti-affinity") || blames("free ports")))
}
