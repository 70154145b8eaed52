package failover

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
)

// rig plays rounds against a targets, on a clock of its own.
type rig struct {
	*targets
	now                    time.Time
	queries, kubeletProbes int
}

func manyPods(count int) []Pod {
	var pods []Pod
	for i := range count {
		name := fmt.Sprint(i)
		pods = append(pods, Pod{Name: name, UID: types.UID(name), Node: name, Ready: true})
	}
	return pods
}

func newRig(pods int) *rig {
	r := &rig{targets: &New(Config{}).targets, now: time.Unix(1e9, 0)}
	r.follow(manyPods(pods))
	return r
}

// play has pod 0 and its kubelet answer as given, and all others reply.
func (r *rig) play(rounds int, dns, kubelet outcome) (lost bool) {
	for range rounds {
		probes := r.nextProbes(r.now)
		for i := range probes {
			e := &probes[i]
			e.dns, e.kubelet = reply, reply
			if e.pod.UID == "0" {
				e.dns, e.kubelet = dns, kubelet
			}
			r.queries++
			if e.triesKubelet() {
				r.kubeletProbes++
			} else {
				e.kubelet = untried
			}
		}
		r.now = r.now.Add(round)
		lost = r.record(probes, r.now) || lost
	}
	return lost
}

// triesKubelet says what sendProbes would do, given the pod's outcome.
func (p probe) triesKubelet() bool {
	return p.tryKubelet == atOnce || p.tryKubelet == ifLate && p.dns == silence
}

func TestWhatCountsAsLost(t *testing.T) {
	type phase struct {
		rounds       int
		dns, kubelet outcome
	}
	healthy, dead := phase{10, reply, reply}, phase{silentRounds + 1, silence, silence}
	restless := int(kubeletInterval/round) + 5
	for name, c := range map[string]struct {
		phases []phase
		lost   bool
	}{
		"both fall silent":                 {[]phase{healthy, {silentRounds, silence, silence}}, true},
		"both are silent for a moment":     {[]phase{healthy, {silentRounds - 1, silence, silence}, healthy}, false},
		"they used to refuse":              {[]phase{{5, refusal, refusal}, dead}, true},
		"the pod alone is silent":          {[]phase{healthy, {100, silence, reply}}, false},
		"the kubelet refuses":              {[]phase{healthy, {100, silence, refusal}}, false},
		"the pod refuses":                  {[]phase{healthy, {100, refusal, silence}}, false},
		"the pod was never reached":        {[]phase{{5, silence, reply}, {100, silence, silence}}, false},
		"the kubelet was never reached":    {[]phase{{5, reply, silence}, {100, silence, silence}}, false},
		"the kubelet has been firewalled":  {[]phase{healthy, {restless, reply, silence}, {100, silence, silence}}, false},
		"the firewall has been opened":     {[]phase{{5, reply, silence}, {20, reply, reply}, dead}, true},
		"this machine cannot send":         {[]phase{healthy, {100, untried, untried}}, false},
		"the node of a slow pod dies":      {[]phase{healthy, {7, silence, reply}, {9, silence, silence}}, true},
		"the node blinks, and later dies":  {[]phase{healthy, {2, silence, silence}, {2, reply, reply}, dead}, true},
		"the node dies between two probes": {[]phase{{int(kubeletInterval/round) + 1, reply, reply}, {1, reply, silence}, dead}, true},
	} {
		t.Run(name, func(t *testing.T) {
			r, lost := newRig(3), false
			for _, s := range c.phases {
				lost = r.play(s.rounds, s.dns, s.kubelet) || lost
			}
			assert.Equal(t, c.lost, lost)
		})
	}
}

func TestOneMarkingForEachSilence(t *testing.T) {
	r := newRig(3)
	for range 2 {
		r.play(3, reply, reply)
		require.True(t, r.play(silentRounds+1, silence, silence))
		r.noteMarked("0")
		require.False(t, r.play(100, silence, silence))
	}
}

func TestAStalledObserverVouchesForNothing(t *testing.T) {
	r := newRig(2)
	r.play(3, reply, reply)
	require.True(t, r.play(silentRounds+1, silence, silence))
	seen := r.report(nil, r.now.Add(recent))
	assert.False(t, seen["0"].lost())
	assert.False(t, seen["1"].serving())
}

func TestProbesStayBoundedWithHundredsOfPods(t *testing.T) {
	const pods, lap = 313, 313/routineProbes + 1
	r := newRig(pods)
	r.play(lap, reply, reply)
	assert.Equal(t, lap*routineProbes, r.queries)
	for uid, s := range r.report(nil, r.now) {
		assert.True(t, s.Watched, uid)
	}
	r.play(5*lap, reply, reply)
	assert.Equal(t, pods, r.kubeletProbes)

	// A peer's question brings a pod forward, however far off its turn is.
	r.report([]types.UID{"0"}, r.now)
	assert.True(t, r.play(silentRounds+1, silence, silence))
	assert.Contains(t, r.votedOn(r.now), types.UID("0"))

	for range 2 * lap {
		probes := r.nextProbes(r.now)
		require.LessOrEqual(t, len(probes), routineProbes+urgentProbes)
		for i := range probes {
			probes[i].dns, probes[i].kubelet = silence, silence
		}
		r.record(probes, r.now)
	}
}

func TestANewAddressStartsAfresh(t *testing.T) {
	r := newRig(3)
	r.play(3, reply, reply)
	pods := manyPods(2)
	pods[0].IP = "127.0.0.2"
	r.follow(pods)
	assert.False(t, r.play(100, silence, silence))
	assert.Len(t, r.nextProbes(r.now), 2)
}
