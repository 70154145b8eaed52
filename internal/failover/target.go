package failover

import "time"

const (
	// recent is for how long a probe speaks for the present. It is shorter than
	// silentRounds take, so nobody both hears a pod and has lost it.
	recent = round * 5 / 2

	// A kubelet logs each connection that sends nothing, so one that answers is left in peace.
	kubeletInterval = 5 * time.Minute
	// kubeletRetry is that rest while its pod is silent, and the first wait after it fails to answer.
	kubeletRetry = 2 * time.Second
)

// outcome is the result of one probe.
type outcome int

const (
	// untried also covers a probe that this machine failed to send.
	untried outcome = iota
	silence
	refusal
	reply
)

func (o outcome) answered() bool { return o == refusal || o == reply }

// target is one observer's memory of one pod. Its methods are pure.
type target struct {
	pod Pod
	// probed is when the last probe ended, heard when the last was answered.
	probed, heard time.Time
	// last is the outcome of the last query to the pod.
	last outcome
	// reached is set once the pod has answered.
	reached bool
	// kubeletReached is set once the kubelet has answered, unless it has since proved to be behind a firewall.
	kubeletReached bool
	kubeletProbed  time.Time
	// kubeletMisses counts the probes in a row that the kubelet left unanswered while its pod did answer.
	kubeletMisses int
	kubeletLast   outcome
	silent        int
	marked        bool
}

// record takes in the outcomes of one round.
func (t *target) record(pod, kubelet outcome, now time.Time) {
	if pod.answered() {
		t.reached, t.marked = true, false
		// A pod that answers after its kubelet fell silent shows a firewall, and not a death.
		if t.kubeletLast == silence {
			t.kubeletReached = false
		}
		if kubelet == silence {
			t.kubeletMisses++
		}
	}
	if kubelet.answered() {
		t.kubeletReached, t.kubeletMisses = true, 0
	}
	if kubelet != untried {
		t.kubeletProbed, t.kubeletLast = now, kubelet
	}
	if pod.answered() || kubelet.answered() {
		t.heard = now
	}
	if pod == silence && kubelet == silence {
		t.silent++
	} else {
		t.silent = 0
	}
	t.probed, t.last = now, pod
}

func (t *target) watched() bool { return t.reached && t.kubeletReached }

// when says at which point of a round the kubelet is tried.
type when int

const (
	notNow when = iota
	// ifLate waits until the pod's answer is overdue. That finds a dead node one round sooner than waiting for a miss.
	ifLate
	atOnce
)

func (t *target) whenToTryKubelet(now time.Time) when {
	switch {
	case t.kubeletDue(now):
		return atOnce
	case t.watched() && now.Sub(t.kubeletProbed) >= kubeletRetry:
		return ifLate
	}
	return notNow
}

// kubeletDue reports whether the next probe should try the kubelet too.
func (t *target) kubeletDue(now time.Time) bool {
	rested := now.Sub(t.kubeletProbed)
	switch {
	case t.kubeletLast == untried:
		return true
	case t.last == silence && t.watched():
		return t.kubeletLast == silence || rested >= kubeletRetry || t.kubeletProbed.Before(t.heard)
	case t.last == silence:
		return false
	case t.kubeletLast == silence:
		return t.kubeletMisses == 0 || rested >= min(kubeletRetry<<min(t.kubeletMisses-1, 8), kubeletInterval)
	}
	return rested >= kubeletInterval
}

// urgent reports whether the pod may be on a dead node, and so cannot wait for its turn.
func (t *target) urgent(now time.Time) bool {
	return t.pod.Ready && !t.marked && t.watched() && t.last == silence && t.kubeletDue(now)
}

func (t *target) observation(now time.Time) observation {
	s := observation{Watched: t.watched(), Replies: t.last == reply, Heard: now.Sub(t.heard) < recent, Marked: t.marked, Claims: true}
	if now.Sub(t.probed) < recent {
		s.Silent = t.silent
	}
	return s
}
