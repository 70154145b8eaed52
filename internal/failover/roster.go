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
	// urgentProbes is how many more it queries because they are in doubt.
	urgentProbes = 32
	// attention is for how long a pod that a peer asked about is queried in every round.
	attention = 8 * round
)

// roster holds the tracks of all pods, and picks those to probe next.
type roster struct {
	mu     sync.Mutex
	tracks map[types.UID]*track
	// order is the rotation. It is shuffled, so observers reach a given pod at different times.
	order []*track
	next  int
	asked map[types.UID]time.Time
}

// errand is the probing of one pod in one round.
type errand struct {
	pod          Pod
	tryKubelet   bool
	dns, kubelet outcome
}

// follow makes the roster hold exactly these pods. One whose addresses changed starts afresh.
func (r *roster) follow(pods []Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tracks := make(map[types.UID]*track, len(pods))
	var added []*track
	for _, pod := range pods {
		t := r.tracks[pod.UID]
		if t == nil || t.pod.IP != pod.IP || t.pod.Kubelet != pod.Kubelet {
			t = &track{}
			added = append(added, t)
		}
		t.pod, tracks[pod.UID] = pod, t
	}
	if len(added) == 0 && len(tracks) == len(r.tracks) {
		return
	}
	rand.Shuffle(len(added), func(i, j int) { added[i], added[j] = added[j], added[i] })
	order := added
	for i := range r.order {
		if t := r.order[(r.next+i)%len(r.order)]; tracks[t.pod.UID] == t {
			order = append(order, t)
		}
	}
	r.tracks, r.order, r.next = tracks, order, 0
}

// errands returns the probes of the next round.
func (r *roster) errands(now time.Time) []errand {
	r.mu.Lock()
	defer r.mu.Unlock()
	var errands []errand
	taken := map[*track]bool{}
	take := func(t *track, limit int) {
		if t != nil && !taken[t] && len(errands) < limit {
			taken[t] = true
			errands = append(errands, errand{pod: t.pod, tryKubelet: t.kubeletDue(now)})
		}
	}
	for uid, at := range r.asked {
		if now.Sub(at) > attention {
			delete(r.asked, uid)
			continue
		}
		take(r.tracks[uid], urgentProbes)
	}
	for _, t := range r.order {
		if t.suspect(now) {
			take(t, urgentProbes)
		}
	}
	for range min(routineProbes, len(r.order)) {
		take(r.order[r.next], urgentProbes+routineProbes)
		r.next = (r.next + 1) % len(r.order)
	}
	return errands
}

// record takes in finished errands, and reports whether they call for a hearing.
func (r *roster) record(errands []errand, now time.Time) (lost bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range errands {
		if t := r.tracks[e.pod.UID]; t != nil {
			t.record(e.dns, e.kubelet, now)
			lost = lost || t.suspect(now) && t.sight(now).lost()
		}
	}
	return lost
}

// question returns the pods that a hearing is about: those that are lost, and
// a few that could carry on without them.
func (r *roster) question(now time.Time) []types.UID {
	const survivors = 3
	r.mu.Lock()
	defer r.mu.Unlock()
	var lost, serving []types.UID
	for _, t := range r.order {
		switch s := t.sight(now); {
		case s.lost() && t.suspect(now) && len(lost) < urgentProbes/2:
			lost = append(lost, t.pod.UID)
		case s.Replies && t.pod.Ready && len(serving) < survivors:
			serving = append(serving, t.pod.UID)
		}
	}
	return append(lost, serving...)
}

// testify returns all that is known, and keeps an eye on the pods asked about for the next hearing.
func (r *roster) testify(asked []types.UID, now time.Time) testimony {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, uid := range asked {
		if r.tracks[uid] != nil {
			r.asked[uid] = now
		}
	}
	sights := make(testimony, len(r.tracks))
	for uid, t := range r.tracks {
		sights[uid] = t.sight(now)
	}
	return sights
}

func (r *roster) noteMarked(uid types.UID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.tracks[uid]; t != nil {
		t.marked = true
	}
}
