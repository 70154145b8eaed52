package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// drainQuiet is how long after any cordon or uncordon nothing is moved.
const drainQuiet = 3 * time.Minute

// rebalance evicts one pod from a Node that holds two more than another could.
func (p spreader) rebalance(memory *Evictions) []Action {
	if !p.settings.Availability.Rebalance || !p.settled(*memory) {
		return nil
	}
	counts, fullest := p.seen.Spread.ready, p.seen.Spread.fullest
	if counts[fullest] < 2 || !p.hasRoom(counts, counts[fullest]-2) {
		*memory = Evictions{}
		return nil
	}

	return p.evict(eviction{
		victim:   p.seen.Pods[slices.IndexFunc(p.seen.Pods, func(pod Pod) bool { return pod.Node == fullest })],
		attempts: Evictions{ReplicaSet: p.seen.Pods[0].ReplicaSet, Crowding: p.seen.Spread.crowding},
		problem:  fmt.Sprintf("%s holds %d of the %d pods", fullest, counts[fullest], len(p.seen.Pods)),
		hope:     "another Node could take one",
		blocked:  finding.RebalanceBlocked, stopped: finding.RebalanceStopped,
		advice: "see whether the other Nodes have room for the pod, or give the Deployment a topology spread constraint",
	}, memory)
}

// settled reports whether every replica has been ready for a while, with no rollout and no drain.
func (p spreader) settled(evictions Evictions) bool {
	deployment, pods := p.seen.Deployment, p.seen.Pods
	if len(pods) < 2 || len(pods) != p.seen.Replicas() || p.seen.Spread.unsteady || deployment.Spec.Paused ||
		deployment.Status.ObservedGeneration < deployment.Generation || int(deployment.Status.UpdatedReplicas) != len(pods) {
		return false
	}
	return p.quietSince(p.seen.Spread.since, evictions.Last.Add(0)) && p.reached(p.seen.Nodes.LastCordon().Add(drainQuiet))
}

// hasRoom reports whether a Node with at most that many pods could take another.
func (p spreader) hasRoom(counts map[string]int, most int) bool {
	var soonest time.Time
	for node := range p.seen.Nodes.All {
		if p.seen.Nodes.Schedulable(node.Name) && counts[node.Name] <= most {
			settles := node.Since.Add(settleTime)
			if !p.Now.Before(settles) {
				return true
			}
			soonest = earliest(soonest, settles)
		}
	}
	p.wakeAt(soonest)
	return false
}
