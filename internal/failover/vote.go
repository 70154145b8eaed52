package failover

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/kube/marking"
)

// silentRounds is for how many rounds in a row a pod and its kubelet must both be silent.
const silentRounds = 3

// observation is what one observer knows of one pod.
type observation struct {
	// Watched is set while both the pod and its kubelet are known to be reachable when alive.
	Watched bool `json:"watched,omitempty"`
	// Replies is set when the last query had a DNS reply, rather than a refusal or nothing.
	Replies bool `json:"replies,omitempty"`
	// Heard is set when the pod or its kubelet answered a moment ago.
	Heard bool `json:"heard,omitempty"`
	// Silent counts the rounds, up to now, in which neither answered.
	Silent int `json:"silent,omitempty"`
	// Marked is set when this observer marked the pod, and has not heard from it since.
	Marked bool `json:"marked,omitempty"`
	// Claims is set by every version that claims its markings. It is here because older versions decode a report as a map of pods.
	Claims bool `json:"claims,omitempty"`
}

func (s observation) lost() bool    { return s.Watched && s.Silent >= silentRounds }
func (s observation) serving() bool { return s.Replies && s.Heard }

// report is all that one observer knows.
type report map[types.UID]observation

// vote holds the reports of the observers that could be reached, by member name.
type vote struct {
	view    View
	reports map[string]report
	// outdated names the observers that are not known to claim their markings.
	outdated []string
}

// tally counts the observers that may vote on a pod.
type tally struct {
	agreed   []string
	eligible int
}

func (t tally) carried() bool { return 2*len(t.agreed) > t.eligible }

// requests names the ready pods whose nodes are found dead. They come in the same
// order on every member, so that members that act at once ask for the same pods.
func (v vote) requests() []marking.Request {
	if v.view.Off != "" {
		return nil
	}
	alive := v.aliveNodes()
	var requests []marking.Request
	for _, pod := range v.view.Pods {
		if !pod.Ready || alive[pod.Node] || v.markedBefore(pod) {
			continue
		}
		if t := v.count(pod, observation.lost); t.carried() {
			requests = append(requests, marking.Request{
				UID: pod.UID, Reason: Reason, CanServe: func(other types.UID) bool { return v.answersAll(t.agreed, other) },
				Message: fmt.Sprintf("neither the pod nor the kubelet on %s answers %d of the %d eligible observers", pod.Node, len(t.agreed), t.eligible),
			})
		}
	}
	slices.SortFunc(requests, func(a, b marking.Request) int { return cmp.Compare(a.UID, b.UID) })
	return requests
}

// count leaves out the observer on the pod's node, and any that is absent from a node that is known to be dead.
// Any other that could not be reached agrees to nothing.
//
// Two groups can so each carry a vote, and the claims keep them apart. While an observer may mark
// without a claim, only overlapping majorities can, so then every observer counts as eligible.
func (v vote) count(pod Pod, agrees func(observation) bool) (t tally) {
	for _, observer := range v.view.observers() {
		node := v.view.NodeOf[observer.Name]
		observations, present := v.reports[observer.Name]
		if len(v.outdated) > 0 || node != pod.Node && (present || !v.view.Dead[node]) {
			t.eligible++
		}
		if node != pod.Node && agrees(observations[pod.UID]) {
			t.agreed = append(t.agreed, observer.Name)
		}
	}
	return t
}

func (v vote) answersAll(observers []string, pod types.UID) bool {
	return !slices.ContainsFunc(observers, func(name string) bool { return !v.reports[name][pod].serving() })
}

// aliveNodes returns the nodes that gave any sign of life to anyone.
func (v vote) aliveNodes() map[string]bool {
	alive := map[string]bool{}
	for observer, observations := range v.reports {
		alive[v.view.NodeOf[observer]] = true
		for _, pod := range v.view.Pods {
			if observations[pod.UID].Heard {
				alive[pod.Node] = true
			}
		}
	}
	return alive
}

// markedBefore reports whether this silence has led to a marking already. If
// the pod is ready again, its kubelet lives, and it would undo the next one too.
func (v vote) markedBefore(pod Pod) bool {
	for _, observations := range v.reports {
		if observations[pod.UID].Marked {
			return true
		}
	}
	return false
}
