package health

import (
	"fmt"
	"strings"
	"time"
)

// CoreDNS's serial is the time of the last change that it saw. A reload of its Corefile moves that too, at a
// different time in each pod, so one pod's standing still while others move once proves nothing.

const (
	// A pod is stale once it has denied the newest Service staleDenials times, over staleTime.
	staleDenials = 3
	staleTime    = 4 * time.Second
	// It is also stale once two others have each seen staleChanges changes that it has not.
	staleChanges = 3
	// sameChange is how far apart two pods' serials may be for one change.
	sameChange = 2
)

func latest(readings []reading) reading { return readings[len(readings)-1] }

// staleness says how a pod has fallen behind Kubernetes, if it has.
func (e *evidence) staleness(pod *podEvidence) string {
	if len(pod.serials) == 0 {
		return ""
	}
	if e.aloneLacksNewest(pod) {
		return fmt.Sprintf("does not know %s, which the other pods do", strings.TrimSuffix(pod.newest.Detail, "."))
	}
	if own := latest(pod.serials); own.Last.since(own.First) >= staleTime {
		ahead := 0
		for i := range e.pods {
			if missedChanges(pod.serials, e.pods[i].serials) >= staleChanges {
				ahead++
			}
		}
		if ahead >= 2 && 2*ahead > len(e.pods)-1 {
			return "has missed changes in Kubernetes that the other pods have seen"
		}
	}
	return ""
}

// aloneLacksNewest holds only while the pod's serial stands still. One that follows Kubernetes
// may deny a Service that has just come or gone, but its serial then moves.
func (e *evidence) aloneLacksNewest(pod *podEvidence) bool {
	own := latest(pod.serials)
	denials := failuresAfter(own.First-1, pod.newest.Errors, nil)
	if len(denials) < staleDenials || denials[len(denials)-1].since(denials[0]) < staleTime {
		return false
	}
	know := 0
	for i := range e.pods {
		if other := &e.pods[i]; other.newest.Good > denials[0] && other.newest.failures() == 0 &&
			len(other.serials) > 0 && latest(other.serials).Serial > own.Serial {
			know++
		}
	}
	return 2*know > len(e.pods)-1
}

// missedChanges counts the changes that another pod saw while this one's serial stood still, and that this one has had time to see.
func missedChanges(own, other []reading) (changes int) {
	if len(own) == 0 {
		return 0
	}
	still := latest(own)
	for _, r := range other {
		if r.First > still.First && int64(r.Serial) > int64(still.Serial)+sameChange && still.Last.since(r.First) >= sameChange*time.Second {
			changes++
		}
	}
	return changes
}
