package probe

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// Window is how many of a question's last answers count. In trouble it is asked in every round, so they span 13 s.
	Window = 32
	// TooMany failures in a window are a fault.
	TooMany = Window / 4
)

type result uint8

const (
	awaited result = iota
	right
	slow
	lost
	wrong
)

type sample struct {
	asked  time.Time
	result result
}

// history is what one target has lately answered to one question. It does no I/O.
type history struct {
	samples []sample
	// why describes the last wrong answer, and latency is that of the last reply.
	why     string
	latency time.Duration

	// asked is when it was last asked, in the turn of that number.
	asked time.Time
	turn  int64
	// suspected is since when it has been suspect, and after the pod that had just been taken out of service then.
	suspected time.Time
	after     types.UID
}

// Tally sums up the window of one question.
type Tally struct {
	Right int `json:"right,omitempty"`
	Slow  int `json:"slow,omitempty"`
	// Lost includes the answers that are overdue, and may yet prove to be slow.
	Lost  int `json:"lost,omitempty"`
	Wrong int `json:"wrong,omitempty"`
	// Streak counts the failures since the last right answer, and Clean the right answers since the last failure.
	Streak int `json:"streak,omitempty"`
	Clean  int `json:"clean,omitempty"`
	// Why describes the last wrong answer.
	Why     string        `json:"why,omitempty"`
	Latency time.Duration `json:"latency,omitempty"`
	// Age is how long ago the last of these was asked, FailedAgo the last that failed, and Suspected for how long it has been suspect.
	Age       time.Duration `json:"age,omitempty"`
	FailedAgo time.Duration `json:"failed_ago,omitempty"`
	Suspected time.Duration `json:"suspected,omitempty"`
	// After is the pod that had just been taken out of service when this one became suspect.
	After types.UID `json:"after,omitempty"`
}

// Failed counts the answers that were wrong, lost or slow.
func (t Tally) Failed() int { return t.Slow + t.Lost + t.Wrong }

// Asked counts them all.
func (t Tally) Asked() int { return t.Right + t.Failed() }

// JustFailed reports whether a failure is among the last few answers.
func (t Tally) JustFailed() bool { return t.Failed() > 0 && t.Clean < TooMany }

// suspect holds from a failure until it has proved to be chance, or the fault has left the window.
func (t Tally) suspect() bool { return t.JustFailed() || t.Failed() >= TooMany }

func (h *history) begin(now time.Time) {
	h.samples, h.asked = append(h.samples, sample{asked: now}), now
	if len(h.samples) > Window+int(timeout/Round)+1 { // The last few may still be awaited.
		h.samples = slices.Delete(h.samples, 0, 1)
	}
}

// end reports whether the question was still awaited, and has not been forgotten meanwhile.
func (h *history) end(asked time.Time, r result) bool {
	at := slices.Index(h.samples, sample{asked: asked})
	if at >= 0 {
		h.samples[at].result = r
	}
	return at >= 0
}

func (h *history) awaits() bool {
	return len(h.samples) > 0 && h.samples[len(h.samples)-1].result == awaited
}

func (h *history) forgetFailures() {
	h.samples = slices.DeleteFunc(h.samples, func(s sample) bool { return s.result > right })
}

func (h *history) tally(now time.Time, patience time.Duration) Tally {
	t := Tally{Latency: h.latency, After: h.after}
	for _, s := range slices.Backward(h.samples) {
		if t.Asked() == Window {
			break
		}
		if s.result == awaited && now.Sub(s.asked) < patience {
			continue
		}
		if t.Asked() == 0 {
			t.Age = now.Sub(s.asked)
		}
		if t.Failed() == 0 && s.result != right {
			t.FailedAgo = now.Sub(s.asked)
		}
		switch s.result {
		case right:
			t.Right++
		case slow:
			t.Slow++
		case lost, awaited:
			t.Lost++
		case wrong:
			t.Wrong, t.Why = t.Wrong+1, h.why
		}
		if t.Right == 0 {
			t.Streak++
		} else if t.Failed() == 0 {
			t.Clean++
		}
	}
	if !h.suspected.IsZero() {
		t.Suspected = now.Sub(h.suspected)
	}
	return t
}
