package plan

import (
	"fmt"
	"slices"
	"time"
)

const (
	// settleTime is how long pods and Nodes have been ready before one is moved, or moved to.
	settleTime = 10 * time.Second
	// drainQuiet is how long after any cordon or uncordon nothing is moved.
	drainQuiet = 3 * time.Minute
	// maxEvictions is the number of attempts in a row that may leave the spread no better.
	maxEvictions = 3
)

// rebalance evicts one pod from a Node that holds two more than another could, and counts the attempt in memory.
func (p *planner) rebalance(memory *Memory) []Action {
	if !p.settings.Availability.Rebalance || !p.settled(memory.Evictions) {
		return nil
	}
	counts, fullest := p.seen.Spread.ready, p.seen.Spread.fullest
	if counts[fullest] < 2 || !p.hasRoom(counts, counts[fullest]-2) {
		memory.Evictions = Evictions{}
		return nil
	}

	attempts := Evictions{ReplicaSet: p.seen.Pods[0].ReplicaSet, Crowding: p.seen.Spread.crowding, Hosts: p.seen.Nodes.totals.open}
	if last := memory.Evictions; last.ReplicaSet == attempts.ReplicaSet && last.Crowding <= attempts.Crowding && last.Hosts >= attempts.Hosts {
		attempts = last
	}
	uneven := fmt.Sprintf("%s holds %d of the %d pods", fullest, counts[fullest], len(p.seen.Pods))
	if attempts.Count >= maxEvictions {
		p.find(RebalanceStopped.Finding(
			fmt.Sprintf("%s, and after %d evictions the scheduler has spread them no better", uneven, attempts.Count),
			"see whether the other Nodes have room for the pod, or give the Deployment a topology spread constraint"))
		return nil
	}
	switch budgets := p.seen.selectingBudgets(); {
	case len(budgets) > 1:
		return nil // Kubernetes would refuse, as the finding several-budgets says.
	case len(budgets) == 1 && budgets[0].Status.DisruptionsAllowed < 1:
		p.find(RebalanceBlocked.Finding(fmt.Sprintf("%s, and PodDisruptionBudget %s allows no eviction", uneven, budgets[0].Name), "loosen that budget"))
		return nil
	case !p.confirmed():
		return nil
	}

	attempts.Count, attempts.Last = attempts.Count+1, instantOf(p.Now)
	memory.Evictions = attempts
	victim := p.seen.Pods[slices.IndexFunc(p.seen.Pods, func(pod Pod) bool { return pod.Node == fullest })]
	return []Action{{
		Kind: PodEvicted, Summary: "Evict pod " + victim.Name + " from " + fullest, Write: Evict{Pod: victim.Name, UID: victim.UID},
		Change: Change{What: "pod " + victim.Name, From: "on " + fullest, To: "evicted", Why: uneven + ", and another Node could take one"},
	}}
}

// settled reports whether every replica has been ready for a while, with no rollout and no drain.
func (p *planner) settled(evictions Evictions) bool {
	deployment, pods := p.seen.Deployment, p.seen.Pods
	if len(pods) < 2 || len(pods) != p.seen.Replicas() || p.seen.Spread.unsteady || deployment.Spec.Paused ||
		deployment.Status.ObservedGeneration < deployment.Generation || int(deployment.Status.UpdatedReplicas) != len(pods) {
		return false
	}
	return p.reached(p.seen.Spread.since.Add(settleTime)) && p.reached(evictions.Last.add(settleTime)) &&
		p.reached(p.seen.Nodes.lastCordon.Add(drainQuiet))
}

// hasRoom reports whether a Node with at most that many pods could take another.
func (p *planner) hasRoom(counts map[string]int, most int) bool {
	var soonest time.Time
	for name, node := range p.seen.Nodes.entries {
		if node.open && counts[name] <= most {
			settles := node.since.Add(settleTime)
			if !p.Now.Before(settles) {
				return true
			}
			soonest = earliest(soonest, settles)
		}
	}
	p.Wake = earliest(p.Wake, soonest)
	return false
}
