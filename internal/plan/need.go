package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// patience is how long a bad pod is only kept out of service where it may well mend, or cannot be replaced
// before it goes. A pod takes that long to notice that its API server has died, and to turn to another.
const patience = 45 * time.Second

// need is a reason to replace a pod.
type need struct {
	pod Pod
	// bad is set if the pod serves nobody rightly. Otherwise it is one of a crowd.
	bad     bool
	problem string
}

// subject stays the same from one attempt at a need to the next.
func (n need) subject() string {
	if n.bad {
		return n.pod.Name
	}
	return n.pod.ReplicaSet
}

// mostUrgent puts a wrong pod first, since each time that its kubelet undoes the mark it gets queries again.
func (p replacer) mostUrgent(setbacks Setbacks) (need, bool) {
	may := p.settings.Availability
	if p.Answers != nil {
		if at := slices.IndexFunc(p.seen.Pods, p.wrong); at >= 0 {
			pod := p.seen.Pods[at]
			why := cmp.Or(p.Answers[pod.UID].Why, "answered wrongly")
			return need{pod, true, fmt.Sprintf("pod %s on %s %s", pod.Name, pod.Node, why)}, may.Replaces()
		}
	}
	if at := slices.IndexFunc(p.seen.Pods, p.dead); at >= 0 { // It waits while Nodes return, since its own may be the next.
		pod := p.seen.Pods[at]
		return need{pod, true, fmt.Sprintf("pod %s is on %s, which is NotReady", pod.Name, pod.Node)}, may.Replaces() && may.Failover && p.quietSince(p.seen.Nodes.LastReady())
	}
	return p.crowding(setbacks)
}

// obstructed reports, in a finding too, whether anything forbids meeting a need now.
func (p replacer) obstructed(n need) bool {
	pods, budgets := len(p.seen.Pods), p.seen.selectingBudgets()
	switch allowed := p.permit(lowering{from: pods, to: pods - 1}); {
	case allowed.to == pods:
		p.blocked(n, allowed.why, p.whileKept(n.pod))
	case !n.bad && len(budgets) == 1 && budgets[0].Status.DisruptionsAllowed < 1:
		p.blocked(n, "PodDisruptionBudget "+budgets[0].Name+" allows no disruption", "loosen that budget")
	default:
		return p.seen.Deployment.Status.ObservedGeneration < p.seen.Deployment.Generation // A rollout may be about to begin.
	}
	return true
}

// evictFirst is for where no replica may be added. It evicts only a pod that has been bad for a while, and whose replacement could do better.
func (p replacer) evictFirst(n need, noRoom string, setbacks *Setbacks) []Action {
	pod := n.pod
	starting := slices.IndexFunc(p.seen.Pods, func(other Pod) bool { return !other.Ready && !other.marked() && !p.dead(other) })
	avoided, isAvoided := setbacks.avoids(p.step, pod.Node)
	switch refusal := p.seen.evictionRefused(); {
	case !n.bad, p.dead(pod) && p.nodes.PodsThatFit > 0 && p.seen.Replicas() >= p.nodes.PodsThatFit:
		p.blocked(n, noRoom, p.deleteByHand(n.pod))
	case starting >= 0:
		p.blocked(n, noRoom+", and "+p.seen.Pods[starting].trouble(), p.seen.describePods())
	case isAvoided && p.seen.Nodes.Schedulable(pod.Node):
		p.blocked(n, noRoom+", and its replacement could land on the same Node, where "+avoided.Why, cordonRemedy(pod.Node))
	case refusal != "":
		p.blocked(n, refusal, "give DNS one budget, with unhealthyPodEvictionPolicy: AlwaysAllow")
	case p.waitedOut(pod, &setbacks.Attempts) && p.mayEvict(pod):
		setbacks.succeed(p.step, pod)
		return []Action{evicting(pod, n.problem+", and "+noRoom)}
	}
	return nil
}

// waitedOut reports whether a pod has been bad for longer than patience. A note that is much older is from before a pause.
func (p replacer) waitedOut(pod Pod, attempts *Attempts) bool {
	if attempts.For != pod.Name || attempts.Count == 0 && p.Now.After(attempts.Last.Add(startTime)) {
		*attempts = Attempts{For: pod.Name, Last: intent.InstantOf(p.Now)}
	}
	return attempts.Count > 0 || p.reached(attempts.Last.Add(patience))
}

func (p step) blocked(n need, why, remedy string) {
	if n.bad {
		p.report(finding.ReplaceBlocked.New(n.problem + "; it is not replaced, because " + why).Advise(remedy))
	} else {
		p.report(finding.RebalanceBlocked.New(n.problem + "; none is moved, because " + why).Advise(remedy))
	}
}

func (p step) deleteByHand(pod Pod) string {
	return fmt.Sprintf(`if DNS can do without it until another is ready, run "kubectl -n %s delete pod %s"`, p.seen.Target.Namespace, pod.Name)
}
