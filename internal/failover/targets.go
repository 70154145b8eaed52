package failover

import (
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// routineProbes is how many pods a round queries when all is well.
	routineProbes = 8
	// urgentProbes is how many more it queries because they missed a query, or a peer asked about them.
	urgentProbes = 32
	// closeWatchFor is for how long a pod that a peer asked about is queried in every round.
	closeWatchFor = 8 * round
)

// targets holds all the pods that are probed, and picks those to probe next.
type targets struct {
	mu    sync.Mutex
	byUID map[types.UID]*target
	// order is the rotation. It is shuffled, so observers reach a given pod at different times.
	order []*target
	next  int
	asked map[types.UID]time.Time
}

// probe is the probing of one pod in one round.
type probe struct {
	pod Pod
	// answering is set if the pod replied to the query before.
	answering    bool
	tryKubelet   when
	dns, kubelet outcome
}

// follow makes exactly these pods the targets. One whose addresses changed starts afresh.
func (ts *targets) follow(pods []Pod) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	byUID := make(map[types.UID]*target, len(pods))
	var added []*target
	for _, pod := range pods {
		t := ts.byUID[pod.UID]
		if t == nil || t.pod.IP != pod.IP || t.pod.Kubelet != pod.Kubelet {
			t = &target{}
			added = append(added, t)
		}
		t.pod, byUID[pod.UID] = pod, t
	}
	if len(added) == 0 && len(byUID) == len(ts.byUID) {
		return
	}
	rand.Shuffle(len(added), func(i, j int) { added[i], added[j] = added[j], added[i] })
	order := added
	for i := range ts.order {
		if t := ts.order[(ts.next+i)%len(ts.order)]; byUID[t.pod.UID] == t {
			order = append(order, t)
		}
	}
	ts.byUID, ts.order, ts.next = byUID, order, 0
}

// nextProbes returns the probes of the next round.
func (ts *targets) nextProbes(now time.Time) []probe {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	var probes []probe
	taken := map[*target]bool{}
	take := func(t *target, limit int) {
		if t != nil && !taken[t] && len(probes) < limit {
			taken[t] = true
			probes = append(probes, probe{pod: t.pod, answering: t.last == reply, tryKubelet: t.whenToTryKubelet(now)})
		}
	}
	for uid, at := range ts.asked {
		if now.Sub(at) > closeWatchFor {
			delete(ts.asked, uid)
			continue
		}
		take(ts.byUID[uid], urgentProbes)
	}
	for _, t := range ts.order {
		if t.urgent(now) {
			take(t, urgentProbes)
		}
	}
	for range min(routineProbes, len(ts.order)) {
		take(ts.order[ts.next], urgentProbes+routineProbes)
		ts.next = (ts.next + 1) % len(ts.order)
	}
	return probes
}

// record takes in finished probes, and reports whether they call for a vote.
func (ts *targets) record(probes []probe, now time.Time) (lost bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, p := range probes {
		if t := ts.byUID[p.pod.UID]; t != nil {
			if p.tryKubelet == ifLate && p.dns.answered() && p.kubelet == silence {
				p.kubelet = untried // It had half the time that the pod needed, so this shows no firewall.
			}
			t.record(p.dns, p.kubelet, now)
			lost = lost || t.urgent(now) && t.observation(now).lost()
		}
	}
	return lost
}

// votedOn returns the pods that a vote is about: those that are lost, and
// a few that could carry on without them.
func (ts *targets) votedOn(now time.Time) []types.UID {
	const survivors = 3
	ts.mu.Lock()
	defer ts.mu.Unlock()
	var lost, serving []types.UID
	for _, t := range ts.order {
		switch s := t.observation(now); {
		case s.lost() && t.urgent(now) && len(lost) < urgentProbes/2:
			lost = append(lost, t.pod.UID)
		case s.Replies && t.pod.Ready && len(serving) < survivors:
			serving = append(serving, t.pod.UID)
		}
	}
	return append(lost, serving...)
}

// report returns all that is known, and probes the pods asked about in every round until the next vote.
func (ts *targets) report(asked []types.UID, now time.Time) report {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, uid := range asked {
		if ts.byUID[uid] != nil {
			ts.asked[uid] = now
		}
	}
	observations := make(report, len(ts.byUID))
	for uid, t := range ts.byUID {
		observations[uid] = t.observation(now)
	}
	return observations
}

func (ts *targets) noteMarked(uid types.UID) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t := ts.byUID[uid]; t != nil {
		t.marked = true
	}
}

func (ts *targets) stoppedAnswering(uid types.UID) bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byUID[uid]
	return t != nil && t.reached && (t.last == silence || t.last == refusal)
}
