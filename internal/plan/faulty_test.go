package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func TestALateReplacementHasItsTimeToStart(t *testing.T) {
	w := newJudged(t, "{}")
	w.replaceA()
	w.expect(5 * time.Minute) // A quota, or a controller manager that is down, holds the new pod up.
	w.add("d", "n0", plan.Answer{})
	w.seen.Pods[2].Ready = false
	assert.NotContains(t, w.expect(time.Second), finding.FaultyNode)
	assert.Contains(t, w.expect(2*time.Minute), finding.FaultyNode)
}

// newFaulty has d quarantined on the faulty Node n0, and a fourth replica asked for in its place.
func newFaulty(t *testing.T) judged {
	t.Helper()
	w := newJudged(t, "{}")
	w.replaceA()
	w.add("d", "n0", outlier)
	w.expect(time.Second, "mark d")
	require.Equal(t, [2]int{4, 4}, w.size())
	return w
}

func (w judged) pod(name string) *plan.Pod {
	return &w.seen.Pods[slices.IndexFunc(w.seen.Pods, func(pod plan.Pod) bool { return pod.Name == name })]
}

// kubeletRestores has a pod's kubelet make it ready again.
func (w judged) kubeletRestores(name string) {
	w.pod(name).Ready, w.pod(name).Quarantined = true, false
}

func (w judged) deletePod(name string) {
	w.seen.Pods = slices.DeleteFunc(w.seen.Pods, func(pod plan.Pod) bool { return pod.Name == name })
	w.seen.Deployment.Status.UpdatedReplicas = int32(len(w.seen.Pods))
	w.seen.Deployment.Status.ObservedGeneration = w.seen.Deployment.Generation
}

// scaledOffN0 has b and e on n1 and c on n2, since a moment ago.
func scaledOffN0(t *testing.T) judged {
	t.Helper()
	w := newFaulty(t)
	w.add("e", "n1", good)
	w.expect(time.Minute)
	require.Equal(t, [2]int{3, 3}, w.size())
	w.deletePod("d")
	w.ownBudget().Status.DisruptionsAllowed = 1
	w.expect(time.Second)
	return w
}

func TestDNSIsScaledOffAFaultyNodeJustAfterAMark(t *testing.T) {
	w := newFaulty(t)
	w.add("e", "n1", good)
	w.expect(5 * time.Second)
	assert.Equal(t, [2]int{4, 4}, w.size(), "the added pod has only just come")
	w.expect(5 * time.Second)
	assert.Equal(t, [2]int{4, 4}, w.size(), "the kubelet is about to make d ready")
	w.kubeletRestores("d")
	w.expect(0, "mark d")
	assert.Equal(t, [2]int{4, 4}, w.size(), "the controller manager may not have seen the mark")
	assert.Contains(t, w.expect(3*time.Second), finding.FaultyNode)
	assert.Equal(t, [2]int{3, 3}, w.size())
	w.expect(time.Minute)
	assert.Equal(t, [2]int{3, 3}, w.size(), "a slow controller manager brings no spare back")
}

func TestASpareThatLandsOnTheFaultyNodeGoesWithTheFirstPod(t *testing.T) {
	w := newFaulty(t)
	w.add("e", "n0", outlier)
	w.expect(time.Minute, "mark e")
	assert.Equal(t, [2]int{5, 5}, w.size())
	w.add("f", "n2", good)
	w.expect(time.Minute)
	assert.Equal(t, [2]int{3, 3}, w.size())
}

func TestTheSpareReturnsIfAGoodPodWasDeleted(t *testing.T) {
	w := newFaulty(t)
	w.add("e", "n1", good)
	w.expect(time.Minute)
	require.Equal(t, [2]int{3, 3}, w.size())
	w.deletePod("e")
	w.expect(time.Second)
	assert.Equal(t, [2]int{4, 4}, w.size())
}

func TestThePodOnAFaultyNodeStays(t *testing.T) {
	for name, change := range map[string]func(judged){
		"until the added pod is ok":         func(w judged) { w.answers["e"] = plan.Answer{} },
		"until its own fault has lasted":    func(w judged) { w.answers["d"] = plan.Answer{Outlier: true} },
		"if the rest would share one Node":  func(w judged) { w.pod("c").Node = "n1" },
		"while another pod is not ready":    func(w judged) { w.pod("c").Ready = false },
		"while no pod's answers are judged": func(w judged) { clear(w.answers) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newFaulty(t)
			w.add("e", "n1", good)
			change(w)
			w.expect(time.Minute)
			w.expect(time.Hour)
			assert.Equal(t, [2]int{4, 4}, w.size())
		})
	}
}

func TestAFaultyNodeIsTriedAgainAfterAnHour(t *testing.T) {
	retry := func(t *testing.T, answer plan.Answer) judged {
		t.Helper()
		w := scaledOffN0(t)
		assert.Contains(t, w.expect(59*time.Minute), finding.FaultyNode)
		did, found := w.after(2 * time.Minute)
		require.Len(t, did, 1, "rebalancing moves a pod")
		assert.NotContains(t, found, finding.FaultyNode)
		assert.False(t, w.seen.Remembered.AwaitsAnswers(w.seen.Pods))
		w.add("f", "n0", answer)
		assert.True(t, w.seen.Remembered.AwaitsAnswers(w.seen.Pods))
		assert.Equal(t, []string{"n0"}, w.seen.Remembered.RecentlyFailedNodes(), "or a pod that has never worked would be left in service")
		return w
	}
	t.Run("and is still faulty", func(t *testing.T) {
		w := retry(t, outlier)
		assert.Contains(t, w.expect(time.Second, "mark f"), finding.FaultyNode)
		assert.Equal(t, [2]int{4, 4}, w.size())
	})
	t.Run("and has recovered", func(t *testing.T) {
		w := retry(t, good)
		w.expect(time.Second)
		assert.Zero(t, w.seen.Remembered.Faulty)
	})
}

func TestAFaultThatOneMemberSeesIsNotEvictedFor(t *testing.T) {
	w := newJudged(t, "{}")
	w.answers["a"] = plan.Answer{Outlier: true, OneObserver: true}
	w.expect(0, "mark a")
	assert.Contains(t, w.expect(time.Minute), finding.ReplaceBlocked)
}
