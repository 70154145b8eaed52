package plan

import "time"

// Spread sums up where the pods are. It is made when they change, so that a
// plan costs no more with hundreds of pods than with three.
type Spread struct {
	// ready counts the ready pods on each Node, and fullest is the first Node with the most.
	ready   map[string]int
	fullest string
	// crowding is the number of pairs of ready pods that share a Node.
	crowding int
	// replicaSets counts the pods of each ReplicaSet.
	replicaSets map[string]int
	// unsteady is set while a pod is not ready, or the pods are of two ReplicaSets.
	unsteady bool
	// since is when the last pod became ready.
	since time.Time
}

// SpreadOf sums up pods.
func SpreadOf(pods []Pod) Spread {
	s := Spread{ready: make(map[string]int, len(pods)), replicaSets: map[string]int{}}
	for _, pod := range pods {
		s.replicaSets[pod.ReplicaSet]++
		s.unsteady = s.unsteady || !pod.Ready || pod.ReplicaSet != pods[0].ReplicaSet
		if !pod.Ready {
			continue
		}
		s.crowding += s.ready[pod.Node]
		if s.ready[pod.Node]++; s.ready[pod.Node] > s.ready[s.fullest] {
			s.fullest = pod.Node
		}
		if pod.Since.After(s.since) {
			s.since = pod.Since
		}
	}
	return s
}
