package failover

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// silentRounds is for how many rounds in a row a pod and its kubelet must both be silent.
	silentRounds = 3
	// tiedRounds takes its place for the half of an even split that gives way. The
	// other half has then had time to act, and the fresh read shows what it did.
	tiedRounds = silentRounds + 4
)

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
}

func (s observation) lost() bool    { return s.Watched && s.Silent >= silentRounds }
func (s observation) serving() bool { return s.Replies && s.Heard }

// report is all that one observer knows.
type report map[types.UID]observation

// vote holds the reports of the observers that could be reached, by member name.
type vote struct {
	view    View
	reports map[string]report
}

// verdict finds a pod's node dead.
type verdict struct {
	pod Pod
	// voters are the observers that lost the pod, out of electors.
	voters   []string
	electors int
}

// livePod is a pod as the API server has just returned it.
type livePod struct {
	ready bool
	// marked is set while the pod is not ready because a member said so.
	marked  bool
	version string
}

// decide returns the pods to mark, given a fresh read of all that are not terminating.
func decide(v vote, live map[types.UID]livePod) []Marking {
	allowance := len(live) / 2
	for _, pod := range live {
		if pod.marked {
			allowance--
		}
	}
	var markings []Marking
	for _, d := range v.verdicts() {
		if len(markings) < allowance && live[d.pod.UID].ready && v.hasSurvivor(d, live) {
			markings = append(markings, Marking{Pod: d.pod.Name, Node: d.pod.Node, UID: d.pod.UID, Why: d.why()})
		}
	}
	return markings
}

// verdicts come in the same order on every member, so that members that act
// at once spend the allowance on the same pods.
func (v vote) verdicts() []verdict {
	if v.view.Off != "" {
		return nil
	}
	observers, alive := v.view.observers(), v.aliveNodes()
	var verdicts []verdict
	for _, pod := range v.view.Pods {
		if alive[pod.Node] || v.markedBefore(pod) {
			continue
		}
		voters, electors := v.poll(observers, pod, observation.lost)
		if !isMajority(voters, observers) {
			voters, _ = v.poll(observers, pod, func(s observation) bool { return s.lost() && s.Silent >= tiedRounds })
		}
		if 2*len(voters) > electors {
			verdicts = append(verdicts, verdict{pod: pod, voters: voters, electors: electors})
		}
	}
	slices.SortFunc(verdicts, func(a, b verdict) int { return cmp.Compare(a.pod.UID, b.pod.UID) })
	return verdicts
}

// poll counts the observers that are not on the pod's node, and names those
// whose observation of it agrees. One that could not be reached agrees to nothing.
func (v vote) poll(observers []Member, pod Pod, agrees func(observation) bool) (voters []string, electors int) {
	for _, observer := range observers {
		if v.view.NodeOf[observer.Name] == pod.Node {
			continue
		}
		electors++
		if agrees(v.reports[observer.Name][pod.UID]) {
			voters = append(voters, observer.Name)
		}
	}
	return voters, electors
}

// isMajority reports whether no other group of observers could prevail without one of these.
func isMajority(voters []string, observers []Member) bool {
	if len(voters) > 0 && 2*len(voters) == len(observers) {
		return voters[0] == observers[0].Name
	}
	return 2*len(voters) > len(observers)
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

// hasSurvivor reports whether a pod stays in service that every voter hears.
// Any majority against that pod would need one of them, so nobody is marking it.
func (v vote) hasSurvivor(d verdict, live map[types.UID]livePod) bool {
	return slices.ContainsFunc(v.view.Pods, func(pod Pod) bool {
		return live[pod.UID].ready &&
			!slices.ContainsFunc(d.voters, func(voter string) bool { return !v.reports[voter][pod.UID].serving() })
	})
}

func (d verdict) why() string {
	return fmt.Sprintf("neither the pod nor the kubelet on %s answers %d of the %d observers on other nodes",
		d.pod.Node, len(d.voters), d.electors)
}
