package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// drainQuiet is how long after any cordon or uncordon nothing is moved.
const drainQuiet = 3 * time.Minute

// rebalance evicts one pod whose replacement the scheduler would put in an emptier zone or, failing that, on an emptier Node.
func (p spreader) rebalance(memory *Evictions) []Action {
	if !p.settings.Availability.Rebalance || p.seen.hidesDeadNode() || !p.settled(*memory) {
		return nil
	}
	counts, pods := p.seen.Spread.ready, p.seen.Pods
	if counts[p.seen.Spread.fullest] < 2 && p.nodes.ZoneSkew < 2 {
		*memory = Evictions{}
		return nil
	}
	if !p.quietSince(p.seen.Nodes.LastReady()) {
		return nil
	}
	move, found := p.seen.Nodes.BestMove(counts, p.memory.FaultyNodes())
	if !found {
		*memory = Evictions{}
		return nil
	}

	e := eviction{
		victim:   pods[slices.IndexFunc(pods, func(pod Pod) bool { return pod.Node == move.From })],
		attempts: Evictions{ReplicaSet: pods[0].ReplicaSet, Crowding: move.Before.Nodes, ZoneCrowding: move.Before.Zones},
		problem:  fmt.Sprintf("%s holds %d of the %d pods", move.From, counts[move.From], len(pods)),
		benefit:  "another Node could take one",
		blocked:  finding.RebalanceBlocked, stopped: finding.RebalanceStopped,
		advice: "see whether the other Nodes have room for the pod, or give the Deployment a topology spread constraint",
	}
	if zone := p.seen.Nodes.Zone(move.From); move.ZonePods > 0 && zone != "" {
		e.problem, e.benefit = fmt.Sprintf("zone %s holds %d of the %d pods", zone, move.ZonePods, len(pods)), "another zone could take one"
	}
	return p.evict(e, memory)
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
