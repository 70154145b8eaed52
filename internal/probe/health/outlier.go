package health

import (
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/probe"
)

const (
	// farAbove is how many times as often as most others an outlier fails. On a network that loses packets, chance alone can make it four.
	farAbove = 8
	// stillFailing is how lately it must have failed, since pods leave a shared fault behind at different times.
	stillFailing = 5 * time.Second
)

// compare holds each pod to what the others can do. It reports whether the fault is overload.
func (e evidence) compare(pods []Pod, reconnecting bool) (overloaded bool) {
	asked := slices.DeleteFunc(slices.Clone(e.toPods), func(q probe.Question) bool {
		return !slices.ContainsFunc(pods, func(other Pod) bool { return other.Ready && e.answersRightly(other.Pod, q) })
	})
	out, staying := map[string]bool{}, map[string]bool{}
	for i := range pods {
		p := &pods[i]
		p.Doubt = e.doubt(*p, pods)
		p.Proven = p.Doubt == "" && e.answersRightly(p.Pod, e.toPods[0]) &&
			!slices.ContainsFunc(asked, func(q probe.Question) bool { return !e.answersRightly(p.Pod, q) })
		// Each pod reconnects in its own time, and so does a name leave its cache.
		mayLag := reconnecting && p.question.Verdict == probe.Stale || p.question.Verdict == probe.Unresolved
		p.Outlier = p.Verdict.Bad() && !mayLag && e.standsOut(*p, p.question, pods, func(t probe.Tally) bool {
			// With no other to bear it out, one witness needs more.
			return p.Quarantined || t.JustFailed() && t.FailedAgo < stillFailing && (len(e.witnesses(p.Pod)) > 1 || t.Streak >= probe.TooMany || t.Failed() >= severeLoss)
		})
		overloaded = overloaded || p.Ready && p.Verdict.Bad() && e.followsLoad(*p)
		if p.Outlier && p.Counts() {
			out[p.Node] = true
		} else if p.Ready {
			staying[p.Node] = true
		}
	}
	if overloaded || len(out) > len(staying) { // DNS is never left on fewer nodes than it is taken from.
		for i := range pods {
			pods[i].Outlier = false
		}
	}
	return overloaded
}

// standsOut is the one rule. Most witnesses must see the pod fail, and most other pods fail far less often at the same time.
// So a fault that they share, or one member's broken path, makes no outlier.
func (e evidence) standsOut(p Pod, q probe.Question, pods []Pod, fails func(probe.Tally) bool) bool {
	return most(e.witnesses(p.Pod), func(witness string) bool {
		own := e.tally(witness, p.Pod, q)
		if !fails(own) {
			return false
		}
		// A network policy or an acl may let in only a member on the pod's own Node.
		mayBeKeptOut := own.Wrong <= own.Lost || own.Why == "REFUSED"
		well, unwell := 0, 0
		for _, other := range pods {
			t := e.tally(witness, other.Pod, q)
			switch isWell := t.Right > 0 && t.Streak <= 1 && farAbove*t.Failed() <= own.Failed(); {
			case other.UID == p.UID, !other.Counts(), t.Asked() == 0:
			case isWell && other.Ready && t.Age < own.Suspected && 2*t.Asked() >= own.Asked(): // One that has just come into service may have been lucky.
				well++
				mayBeKeptOut = mayBeKeptOut && !e.answersOtherNodes(other.Pod)
			case !isWell && other.Node != p.Node: // A Node's fault is one fault, however many pods it has.
				unwell++
			}
		}
		return well > unwell && !mayBeKeptOut
	})
}

// doubt is the same rule, with a single failure for evidence.
func (e evidence) doubt(p Pod, pods []Pod) string {
	witnesses := e.witnesses(p.Pod)
	fails := func(t probe.Tally) bool { return t.Streak > 0 || faulty(t, len(witnesses)) }
	for _, q := range e.toPods {
		if at := slices.IndexFunc(witnesses, func(name string) bool { return fails(e.tally(name, p.Pod, q)) }); at >= 0 && e.standsOut(p, q, pods, fails) {
			return describe(q, e.tally(witnesses[at], p.Pod, q))
		}
	}
	return ""
}

func (e evidence) answersRightly(pod probe.Pod, q probe.Question) bool {
	witnesses := e.witnesses(pod)
	return most(witnesses, func(name string) bool { t := e.tally(name, pod, q); return t.Clean > 0 && !faulty(t, len(witnesses)) })
}

func (e evidence) answersOtherNodes(pod probe.Pod) bool {
	return slices.ContainsFunc(e.observers, func(name string) bool {
		t := e.tally(name, pod, e.toPods[0])
		return e.view.NodeOf[name] != pod.Node && t.Clean > 0 && !faulty(t, 1)
	})
}

// followsLoad reports whether a pod began to drop queries just as another was taken out, which that has cured.
func (e evidence) followsLoad(p Pod) bool {
	return slices.ContainsFunc(e.observers, func(observer string) bool {
		own := e.tally(observer, p.Pod, p.question)
		return own.After != "" && (own.Wrong < own.Lost+own.Slow || own.Why == "REFUSED") &&
			!slices.ContainsFunc(e.toPods, func(q probe.Question) bool { return e.tally(observer, probe.Pod{UID: own.After}, q).Streak > 0 })
	})
}
