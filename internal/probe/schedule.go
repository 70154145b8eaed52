package probe

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// maxAsks bounds the questions of a round, and maxCheckAsks those of a round during a check.
	maxAsks, maxCheckAsks = 64, 1024
	// podsPerObserver is how many pods an observer asks at the full rate of the table. With more, each waits longer for its turn.
	podsPerObserver = 4
	// maxSuspects bounds the pods and questions that are asked in every round because they have failed.
	maxSuspects = 8
	// controls is how many pods are asked beside a suspect, to show whether the fault is its own. The suspects must not outnumber them.
	controls = maxSuspects
	// wantedFor is for how long a peer's interest lasts.
	wantedFor = 8 * Round
	// hopelessEvery is for a target that has failed a whole window, or that cannot be asked.
	hopelessEvery = 2 * time.Second
	// unexpectedEvery keeps short the log of a pod, where each question that has never worked is an error.
	unexpectedEvery = 20 * time.Second
	// followTime is how soon after a pod was taken out its load shows on another.
	followTime = 6 * time.Second
)

// Subject is one question to one pod. Without a question it is the pod's ping.
type Subject struct {
	Pod      types.UID `json:"pod"`
	Question string    `json:"question,omitempty"`
}

// ask is one question on its way to one target.
type ask struct {
	*Question
	target  *target
	history *history
	address string
	// plainest is set for a target's first question.
	plainest bool
	at       time.Time
}

// row is a question that may be put to a target now.
type row struct {
	ask
	Tally
}

func (r row) subject() Subject { return Subject{r.target.pod.UID, r.Name} }

// rows returns the questions for every target. One that fails the plainest is asked no other. The next call overwrites them.
func (p *Prober) rows(now time.Time) []row {
	rows := p.lastRows[:0]
	for _, t := range slices.Concat(p.services, p.order) {
		first := len(rows)
		for i := range p.questions {
			q, plainest := &p.questions[i], len(rows) == first
			switch {
			case t.away, q.ToService != (t.service.Name != ""):
			case q.Query.Name == "":
				delete(t.histories, q.Name)
			case plainest || rows[first].Asked() > 0 && rows[first].Streak <= rows[first].Slow:
				h := t.history(q.Name)
				rows = append(rows, row{ask{q, t, h, t.address, plainest, now}, h.tally(now, q.patience())})
			}
		}
		t.asked = t.asked || !slices.ContainsFunc(rows[first:], func(r row) bool { return p.unsettled(r, time.Time{}) })
	}
	p.lastRows = rows
	return rows
}

// unsettled reports whether a question has yet to get a right answer since a time, or to fail often enough to tell.
func (p *Prober) unsettled(r row, since time.Time) bool {
	switch {
	case r.target.obstacle != "":
		return r.target.met.Before(since)
	case r.Asked() == 0 || r.at.Add(-r.Age).Before(since):
		return true
	default:
		return r.Streak > 0 && r.Failed() < TooMany
	}
}

// nextAsks returns the questions of a round: first those that cannot wait, and then those whose turn it is.
func (p *Prober) nextAsks(now time.Time) (asks []ask) {
	rows, limit, checking := p.rows(now), maxAsks, now.Sub(p.checked) < CheckTime
	if checking {
		limit = maxCheckAsks
	}
	closely := p.findSuspects(rows, now)
	take := func(due func(row) bool) {
		for _, r := range rows {
			if len(asks) < limit && !r.history.asked.Equal(now) && (r.Query.Over != KeptUDP || !r.history.awaits()) && due(r) {
				r.history.begin(now)
				r.history.turn, asks = p.turn(r, now), append(asks, r.ask)
			}
		}
	}
	take(func(r row) bool { return (closely[r.history] || r.ToService && r.suspect()) && p.rested(r, now) })
	take(func(r row) bool {
		return checking && p.unsettled(r, p.checked) ||
			(!r.target.asked && p.unsettled(r, time.Time{}) || r.target.obstacle != "") && p.rested(r, now)
	})
	take(func(r row) bool { return r.history.turn != p.turn(r, now) && p.rested(r, now) })
	return asks
}

// rested holds back a question whose answer is hardly in doubt.
func (p *Prober) rested(r row, now time.Time) bool {
	switch rest := now.Sub(r.history.asked); {
	case r.Streak >= TooMany && !p.expects(r):
		return rest >= unexpectedEvery
	case r.Streak == Window, r.target.obstacle != "" && r.target.obstacle != Closed:
		return rest >= hopelessEvery
	default:
		return true
	}
}

// expects leaves out the Service for a member that is on no Node, which need have no route to it.
func (p *Prober) expects(r row) bool {
	return p.memory.Expects(*r.Question) && (!r.ToService || p.view.NodeOf[p.view.Self] != "")
}

// turn numbers the periods in which a question is asked once. They go by the wall clock, so
// that the observers take turns. Clocks that disagree make the gaps uneven, and no more.
func (p *Prober) turn(r row, now time.Time) int64 {
	if r.ToService {
		return now.UnixNano() / int64(r.Every)
	}
	period := r.Every * time.Duration(max(p.observers, len(p.order)/podsPerObserver))
	return (now.UnixNano() + r.target.offset + int64(p.place)*int64(period)/int64(p.observers)) / int64(period)
}

// findSuspects returns what to ask in every round: what has just failed here or for a peer, and the same of a few other pods.
func (p *Prober) findSuspects(rows []row, now time.Time) map[*history]bool {
	closely, controlsDue := map[*history]bool{}, map[string]int{}
	p.suspects = nil
	for _, r := range rows {
		if r.ToService {
			continue
		}
		suspect, wanted := p.noteSuspicion(r, now), now.Sub(p.wanted[r.subject()]) < wantedFor
		if !wanted && (!suspect || len(closely) >= maxSuspects) {
			continue
		}
		closely[r.history] = true
		if (r.target.pod.Counts() || p.view.Replacing) && p.memory.Expects(*r.Question) {
			controlsDue[r.Name] = controls
			if suspect {
				p.suspects = append(p.suspects, r.subject())
			}
		}
	}
	for _, r := range rows {
		if controlsDue[r.Name] > 0 && r.target.pod.Ready && !closely[r.history] {
			closely[r.history] = true
			controlsDue[r.Name]--
		}
	}
	return closely
}

// noteSuspicion reports whether a pod's answers to a question are suspect, and notes since when.
func (p *Prober) noteSuspicion(r row, now time.Time) bool {
	if r.Failed() >= TooMany || r.Streak >= TooMany/2 {
		r.target.counters.discount()
	}
	// A missed ping shows a silence long before the plainest question's turn comes.
	suspect := r.suspect() || r.plainest && r.target.reached && r.target.last == Silence
	switch h := r.history; {
	case !suspect:
		h.suspected, h.after = time.Time{}, ""
	case h.suspected.IsZero():
		if h.suspected = now; now.Sub(p.takenOutAt) < followTime && p.takenOut != r.target.pod.UID {
			h.after = p.takenOut
		}
	}
	return suspect
}
