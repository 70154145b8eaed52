package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// The mutating policy makes this the usual way: it turns any lower count into the floor.
func TestACountThatWasTakenBackToTheFloorBoundsNothing(t *testing.T) {
	for holder, start := range holders {
		w := start(t).withControl(3)
		w.resize()
		w.setByHand(10)
		w.loop()
		w.setByHand(3)
		w.loop()
		assert.Empty(t, w.withControl(1).outwait().Findings, holder)
		assert.Equal(t, [2]int{1, 1}, w.size(), holder)
	}
}

func TestRestoreLeavesReplicasThatItDidNotSetBesideItsOwnHPA(t *testing.T) {
	for _, floor := range []int{1, 3} {
		w := newWorld(t).withManifest("dns: {via: hpa}").withMin(floor)
		w.resize()
		require.Nil(t, w.planRelease(w.intent, true).Refusal)

		w.someoneScales("kube-controller-manager", 30)
		w.loop()
		if refusal := w.planRelease(w.intent, true).Refusal; assert.NotNil(t, refusal, "a floor of %d", floor) {
			assert.Equal(t, finding.HigherFloor, refusal.Code)
			assert.Contains(t, refusal.Message, "from 30 to 1")
		}
	}
}

func TestRestoreStopsAtReplicasThatTheFloorHasPassed(t *testing.T) {
	w := sized(t)
	w.someoneScales("kubectl", 8)
	w.withMin(9).resize()
	assert.NotNil(t, w.planRelease(w.intent, true).Refusal)
}

func TestAFallThatIsCutShortAfterARepairIsFinished(t *testing.T) {
	w := sized(t)
	w.someoneScales("helm", 1)
	w.loop()
	w.wait(time.Hour)
	w.take(w.withControl(1).decide(plan.Request{Command: true, Confirmed: true}).Actions[0])
	require.Equal(t, [2]int{1, 3}, w.size())
	w.resize()
	assert.Equal(t, [2]int{1, 1}, w.size())
}

func TestTheBudgetOutlastsAFight(t *testing.T) {
	w := sized(t)
	for range 8 {
		w.someoneSets("argocd-controller", 1)
		w.loop()
	}
	require.Equal(t, [2]int{1, 3}, w.size())
	assert.NotNil(t, w.ownBudget())
}

func TestACountThatWasFoundBesideAnHPAOutlastsIt(t *testing.T) {
	w := newWorld(t).withHPA(1, 20)
	w.someoneScales("kubectl", 10)
	w.withMin(12).resize()
	w.seen.HPAs = nil
	w.loop()
	w.withMin(1).outwait()
	assert.Equal(t, 10, w.seen.Replicas())
}

func TestItsOwnHPAComesBackAtTheFloorAndNotAtThePeak(t *testing.T) {
	w := newWorld(t).withManifest("dns: {via: hpa}").withControl(3)
	w.resize()
	delete(w.seen.Deployment.Annotations, intent.FloorAnnotation)
	w.loop()
	w.someoneScales("kube-controller-manager", 40)
	w.seen.HPAs = nil
	w.outwait()
	assert.Equal(t, [2]int{3, 40}, w.size())
}

func TestOneDeployCanAddAnHPAAndLowerTheFloor(t *testing.T) {
	w := newWorld(t).withControl(3)
	w.resize()
	w.withControl(1).deploy("dns: {via: hpa}")
	assert.Equal(t, [2]int{1, 1}, w.size())
}
