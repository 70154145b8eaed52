package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// spread has a pod on each of three Nodes of one zone, under an HPA that has no room to spare.
func spread(t *testing.T) *simulation { return simulate(newWorld(t).withHPA(3, 3), "a1", "a2", "a3") }

var three = plan.Size{Replicas: 3, Min: 3, Max: 3}

func (s *simulation) spoil(node string) types.UID {
	uid := s.podsWhere(func(pod plan.Pod) bool { return pod.Node == node })[0].UID
	s.fates[uid] = answersWrongly
	return uid
}

func (s *simulation) has(uid types.UID) bool {
	return slices.ContainsFunc(s.seen.Pods, func(pod plan.Pod) bool { return pod.UID == uid })
}

func (s *simulation) kinds() (kinds []plan.Kind) {
	for _, action := range s.taken {
		if action.Kind != plan.Bookkeeping {
			kinds = append(kinds, action.Kind)
		}
	}
	return kinds
}

func TestAWrongPodGoesOnlyAfterItsReplacementIsProven(t *testing.T) {
	s := spread(t)
	wrong := s.spoil("a2")
	s.run(time.Second)
	assert.Equal(t, plan.Size{Replicas: 4, Min: 4, Max: 4}, s.counts())
	assert.Equal(t, [2]int{3, 3}, [2]int{s.last.Floor, s.last.OwnFloor}, "the added replica is no part of the floor")
	assert.Equal(t, "3", s.seen.Deployment.Annotations[intent.FloorAnnotation])

	s.run(20 * time.Second)
	assert.False(t, s.has(wrong))
	assert.Equal(t, three, s.counts())
	assert.Equal(t, []plan.Kind{plan.PodEvicted, plan.ReplicaRemoved, plan.ReplicasSet}, s.kinds()[len(s.kinds())-3:])
}

func TestPodsSpreadOverNodesAndZonesThatJoin(t *testing.T) {
	for name, c := range map[string]struct{ pods, joining, want []string }{
		"from one Node":              {[]string{"a1", "a1", "a1"}, []string{"a2", "a3"}, []string{"a1", "a2", "a3"}},
		"two and one is balanced":    {[]string{"a1", "a1", "a1"}, []string{"a2"}, []string{"a1", "a1", "a2"}},
		"from one zone":              {[]string{"a1", "a2", "a3"}, []string{"b1", "c1"}, []string{"a2", "b1", "c1"}},
		"half the pods are no crowd": {[]string{"a1", "a1", "a2", "a3"}, []string{"a4"}, []string{"a1", "a1", "a2", "a3"}},
	} {
		s := simulate(newWorld(t), c.pods...)
		for _, node := range c.joining {
			s.join(node)
		}
		s.run(2 * time.Minute)
		if name == "from one zone" {
			c.want[0] = "a" + s.nodesOfPods()[0][1:] // Any one of them may stay.
		}
		assert.Equal(t, c.want, s.nodesOfPods(), name)
		assert.Equal(t, plan.Size{Replicas: len(c.pods)}, s.counts(), name)
		assert.Zero(t, s.abrupt+s.count(plan.PodEvicted), name)
	}
}

func TestANodeThatJoinsBrokenCostsNoPodAndIsTriedLessAndLess(t *testing.T) {
	s := simulate(newWorld(t), "a1", "a1", "a2")
	before := s.names()
	s.join("a3").faulty = true
	s.run(time.Minute)
	assert.Contains(t, s.found(finding.RebalanceBlocked), "a3")
	assert.Empty(t, s.found(finding.FaultyNode), "every new pod might fail")

	s.run(time.Hour)
	assert.Equal(t, before, s.names())
	assert.Equal(t, 3, s.count(plan.ReplicaAdded))

	s.join("a3").faulty = false
	s.take(plan.EndWaits(s.seen).Actions...)
	s.run(time.Minute)
	assert.Equal(t, []string{"a1", "a2", "a3"}, s.nodesOfPods(), "a resume ends the wait")
}

func TestANodeIsBlamedOnlyIfNewPodsDoWellElsewhere(t *testing.T) {
	s := spread(t)
	s.join("a2").faulty = true
	s.run(4 * time.Minute)
	assert.Equal(t, []string{"a1", "a1", "a3"}, s.nodesOfPods())
	assert.Contains(t, s.found(finding.FaultyNode), "kubectl cordon a2")

	s.join("a2").faulty = false
	s.run(time.Hour)
	assert.Equal(t, []string{"a1", "a2", "a3"}, s.nodesOfPods())
	assert.Empty(t, s.last.Findings)
}

func TestWhereNewPodsFailEveryOldPodStays(t *testing.T) {
	troubles := map[string]func(*simulation){
		"a Node joins":   func(s *simulation) { s.join("b1") },
		"a pod is wrong": func(s *simulation) { s.spoil("a2") },
		"a Node dies":    func(s *simulation) { s.join("a2").down = s.now },
	}
	for name, trouble := range troubles {
		for _, newPods := range []fate{answersWrongly, crashes, neverStarts} {
			s := spread(t)
			before := s.names()
			s.newPods = newPods
			trouble(s)
			for range time.Hour / time.Second {
				s.run(time.Second)
				require.Subset(t, s.names(), before, name)
				require.LessOrEqual(t, s.seen.Replicas(), 4, name)
				require.Empty(t, s.found(finding.FaultyNode), name)
			}
			assert.InDelta(t, 7, s.count(plan.ReplicaAdded), 4, name)
			if name == "a pod is wrong" && newPods != answersWrongly {
				for s.seen.Replicas() > 3 {
					s.run(time.Second)
				}
				assert.Contains(t, s.found(finding.ReplaceBlocked), "new pods do not start")
			}
		}
	}
}

func TestASchedulerThatDoesNoBetterCostsNoPod(t *testing.T) {
	s := simulate(newWorld(t), "a1", "a1", "a1")
	before := s.names()
	s.schedule = func(open []*host) *host { return open[0] }
	s.join("a2")
	s.run(time.Hour)
	assert.Equal(t, before, s.names())
	assert.NotEmpty(t, s.found(finding.RebalanceStopped))
	require.Equal(t, 6, s.count(plan.ReplicaAdded))

	s.join("a3")
	s.run(15 * time.Second)
	assert.Equal(t, 7, s.count(plan.ReplicaAdded), "a new Node is worth an attempt")
}

func TestANodeThatIsBrieflyDownReplacesNothing(t *testing.T) {
	s := spread(t)
	for range 15 {
		s.join("a2").down = s.now
		s.run(25 * time.Second)
		s.join("a2").down = time.Time{}
		s.run(35 * time.Second)
	}
	assert.Empty(t, s.kinds())
}

func TestANodeThatKeepsDyingIsAvoidedForLongerEachTime(t *testing.T) {
	s := spread(t)
	for _, avoided := range []time.Duration{30 * time.Second, 2 * time.Minute, 8 * time.Minute} {
		s.join("a2").down = s.now
		s.run(time.Minute)
		require.Equal(t, three, s.counts())
		s.join("a2").down = time.Time{}
		s.run(avoided - time.Second)
		require.NotContains(t, s.nodesOfPods(), "a2")
		s.run(20 * time.Second)
		require.Equal(t, []string{"a1", "a2", "a3"}, s.nodesOfPods())
	}
	assert.Zero(t, s.count(plan.PodEvicted))
}

// So they do after an outage of the API server, each at its kubelet's next report.
func TestNoPodIsReplacedWhileNodesReturnOneByOne(t *testing.T) {
	s := spread(t)
	for _, h := range s.hosts {
		h.down = s.now
	}
	s.run(time.Minute)
	for _, h := range s.hosts {
		h.down = time.Time{}
		s.run(8 * time.Second)
	}
	s.run(time.Minute)
	assert.Empty(t, s.kinds())
}

// A kubelet reports that it is ready, and only then does the controller manager take the taint off.
func TestANodeThatIsReadyButStillTaintedCountsAsReturning(t *testing.T) {
	s := spread(t)
	first, second := s.join("a2"), s.join("a3")
	first.down, second.down = s.now, s.now
	s.run(time.Minute)
	first.down, first.notReady = time.Time{}, false
	s.setNode("a2", labelled(corev1.LabelTopologyZone, "a"), tainted(corev1.TaintNodeUnreachable))
	s.converge(s.plan)
	assert.Empty(t, s.kinds())
}

func TestNodesThatJoinDoNotRestartTheWaitBeforeAnEviction(t *testing.T) {
	s := simulate(newWorld(t), "a1", "a2", "a3")
	s.withManifest("sizing: false")
	s.join("a2").down = s.now
	for i := range 12 {
		s.join(fmt.Sprint("a", 10+i))
		s.run(50 * time.Second)
	}
	assert.Equal(t, 1, s.count(plan.PodEvicted))
}

func TestAStuckRolloutAndADeadNodeAddNothing(t *testing.T) {
	s := spread(t)
	s.newPods, s.template = crashes, 1
	s.join("a2").down = s.now
	s.run(10 * time.Minute)
	assert.Empty(t, s.kinds())
	assert.Contains(t, s.found(finding.ReplaceBlocked), "rollout")
}

func TestWhereNoReplicaMayBeAddedOnlyABadPodGoes(t *testing.T) {
	for name, limit := range map[string]func(*simulation){
		"sizing is off":      func(s *simulation) { s.withManifest("sizing: false") },
		"policy.max":         func(s *simulation) { s.withManifest("policy: {min: 3, max: 3}") },
		"another autoscaler": func(s *simulation) { s.seen.Autoscalers = []string{"kube-system/proportional"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := simulate(newWorld(t), "a1", "a1", "a2")
			limit(s)
			s.join("a3")
			s.run(time.Minute)
			require.Contains(t, s.found(finding.RebalanceBlocked), "kubectl -n kube-system delete pod pod00")

			stalled := s.spoil("a2")
			s.run(10 * time.Second)
			delete(s.fates, stalled)
			s.run(5 * time.Minute)
			require.Zero(t, s.count(plan.PodEvicted), "a pod that recovers")

			s.newPods = crashes
			s.spoil("a2")
			s.run(time.Minute)
			require.Equal(t, 1, s.count(plan.PodEvicted))
			s.join("a1").down = s.now
			s.run(5 * time.Minute)
			assert.Equal(t, 1, s.count(plan.PodEvicted), "while new pods do not start")
			assert.Zero(t, s.count(plan.ReplicaAdded))
		})
	}
}

func TestWhereOnePodFitsANodeADeadOnesPodWaitsForIt(t *testing.T) {
	s := simulate(newWorld(t).editTemplate(antiAffinity(corev1.LabelHostname, dnsLabels)), "a1", "a2", "a3")
	s.join("a2").down = s.now
	s.run(5 * time.Minute)
	assert.Empty(t, s.kinds())
}

func TestNoPodIsDeletedWhileTheCorefileIsRejected(t *testing.T) {
	s := spread(t)
	s.spoil("a2")
	s.converge(func() plan.Plan {
		return s.decide(plan.Request{Confirmed: true, Answers: s.answers(), CorefileRejected: true})
	})
	assert.Equal(t, []plan.Kind{plan.PodTakenOut}, s.kinds())
	assert.Contains(t, s.found(finding.ReplaceBlocked), "new pods do not start")
}

func TestAnOutlierIsLeftAlone(t *testing.T) {
	for name, arrange := range map[string]func(*simulation){
		"replace is off":                   func(s *simulation) { s.withManifest("availability: {replace: false}") },
		"most Nodes are NotReady":          func(s *simulation) { s.setNodes(0, 4, notReady) },
		"a rollout is under way":           func(s *simulation) { s.seen.Pods[0].ReplicaSet = "coredns-9" },
		"its Node's clients have no other": func(s *simulation) { s.seen.Traffic = plan.SameNodeOnly },
		"only its Node's clients use it, and it is silent to the others": func(s *simulation) { s.seen.Traffic = plan.PreferSameNode },
	} {
		s := spread(t)
		answers := s.answers()
		answers["pod002"] = plan.Answer{Outlier: true, Doubted: true, CutOff: true, Why: "does not answer"}
		require.NotEmpty(t, s.decide(plan.Request{Confirmed: true, Answers: answers}).Actions)
		arrange(s)
		s.settle(plan.Request{Confirmed: true, Answers: answers})
		assert.Empty(t, s.kinds(), name)
	}
}

func TestFailoverActsOnlyWhereClientsUseOtherNodes(t *testing.T) {
	s := spread(t)
	off := func(traffic plan.Traffic) bool {
		s.seen.Traffic, s.seen.Spread = traffic, plan.SpreadOf(s.seen.Pods)
		return plan.FailoverOff(s.intent, s.seen) != ""
	}
	assert.Equal(t, []bool{false, true, true}, []bool{off(plan.AnyNode), off(plan.PreferSameNode), off(plan.SameNodeOnly)})
	s.join("a4")
	assert.Equal(t, []bool{false, false, true}, []bool{off(plan.AnyNode), off(plan.PreferSameNode), off(plan.SameNodeOnly)})
}

func TestAChangeOfTheCountEndsATrialAndWaitsForNothing(t *testing.T) {
	for name, c := range map[string]struct {
		change        func(*simulation)
		atOnce, after plan.Size
	}{
		"the floor rises":        {func(s *simulation) { s.withControl(6) }, plan.Size{Replicas: 6, Min: 6, Max: 6}, plan.Size{Replicas: 6, Min: 6, Max: 6}},
		"an installer resets it": {func(s *simulation) { s.someoneSets("helm", 1) }, plan.Size{Replicas: 4, Min: 3, Max: 4}, three},
		"someone raises it":      {func(s *simulation) { s.someoneSets("kubectl", 7); s.autoscale() }, plan.Size{Replicas: 7, Min: 7, Max: 7}, plan.Size{Replicas: 7, Min: 7, Max: 7}},
		"sizing is turned off":   {func(s *simulation) { s.withManifest("sizing: false") }, plan.Size{Replicas: 4, Min: 4, Max: 4}, three},
	} {
		s := spread(t)
		s.newPods = neverStarts
		s.join("b1")
		s.run(15 * time.Second)
		require.Equal(t, 4, s.seen.Replicas())
		c.change(s)
		s.settle(plan.Request{})
		assert.Equal(t, c.atOnce, s.counts(), "%s, with no quorum", name)
		s.run(5 * time.Second)
		assert.Equal(t, c.after, s.counts(), name)
	}
}

// A member that was cut off may see the HPA again before it sees the Deployment. Only its writes to the HPA then pass.
func TestAnOldViewOfTheDeploymentChangesNoCountToReturnTo(t *testing.T) {
	const trial = 3 * time.Minute
	for name, passed := range map[string]time.Duration{"during a trial": 0, "at its end": trial} {
		for i, view := range []string{"from before the load", "from just before the trial"} {
			s := simulate(newWorld(t).withHPA(3, 10), "a1", "a2", "a3")
			old := []*appsv1.Deployment{s.seen.Deployment.DeepCopy()}
			s.load = 6
			s.run(30 * time.Second)
			old = append(old, s.seen.Deployment.DeepCopy())
			s.newPods = neverStarts
			s.join("b1")
			s.run(15 * time.Second)
			require.Equal(t, 7, s.seen.Replicas())
			s.wait(passed)
			s.carryOut(s.plan(), 1)

			current := s.seen.Deployment
			s.seen.Deployment = old[i]
			late := s.decide(plan.Request{})
			s.seen.Deployment = current
			s.take(slices.DeleteFunc(late.Actions, func(a plan.Action) bool { _, passes := a.Write.(plan.PatchHPA); return !passes })...)

			s.wait(trial - passed)
			s.converge(s.plan)
			var fellTo []int
			for _, action := range s.taken {
				if patch, ok := action.Write.(plan.PatchDeployment); ok && action.Lowers {
					fellTo = append(fellTo, patch.Replicas)
				}
			}
			assert.Equal(t, []int{6}, fellTo, "%s, with a view %s", name, view)
		}
	}
}

func TestAFallThatCrossesTheEndOfATrialIsFinished(t *testing.T) {
	s := simulate(newWorld(t).withHPA(1, 10), "a1", "a2", "a3")
	s.newPods = neverStarts
	s.join("b1")
	s.run(15 * time.Second)
	s.acting = false
	s.wait(3 * time.Minute)
	s.carryOut(s.plan(), 1)
	lowers := func(p plan.Plan) []plan.Action {
		return slices.DeleteFunc(p.Actions, func(a plan.Action) bool { return !a.Lowers })
	}
	givingBack := lowers(s.plan())
	s.take(givingBack[0])
	falling := lowers(s.withControl(1).decide(plan.Request{Command: true, Confirmed: true}))
	s.take(givingBack[1], falling[0])
	s.reconcile()

	s.command(s.decide)
	assert.Equal(t, plan.Size{Replicas: 2, Min: 2, Max: 10}, s.counts())
}

func TestAFallThatCrossesTheStartOfATrialIsFinished(t *testing.T) {
	s := simulate(newWorld(t).withHPA(1, 10), "a1", "a2", "a3")
	s.join("b1")
	s.acting = false
	s.run(15 * time.Second)
	adding := s.plan().Actions
	require.Equal(t, 4, adding[1].Write.(plan.PatchDeployment).Replicas)
	s.take(adding[0])
	falling := s.withControl(1).decide(plan.Request{Command: true, Confirmed: true}).Actions
	s.take(falling[slices.IndexFunc(falling, func(a plan.Action) bool { _, ok := a.Write.(plan.PatchHPA); return ok })], adding[1])
	s.reconcile()

	s.command(s.decide)
	assert.Equal(t, plan.Size{Replicas: 2, Min: 2, Max: 10}, s.counts())
}

func TestThePodThatAnswersOutlastsThoseThatAreNotSeenTo(t *testing.T) {
	s := simulate(newWorld(t), "a1", "a2", "a3")
	s.seen.Pods[0].Ready, s.seen.Pods[0].Mark = false, plan.LeavingReason
	p := s.withControl(1).decide(plan.Request{Command: true, Confirmed: true, Answers: plan.Answers{s.seen.Pods[0].UID: {OK: true}, s.seen.Pods[2].UID: {OK: true}}})
	assert.Equal(t, []types.UID{s.seen.Pods[1].UID}, p.Actions[0].Write.(plan.Mark).Pods)
}

func TestALowerCountTakesTheWorstPodsOutOfServiceFirst(t *testing.T) {
	for holder, start := range holders {
		s := simulate(start(t), "a1", "b1", "c1", "a2", "a3")
		s.acting = false
		s.spoil("a1")
		s.withControl(3)
		s.command(s.decide)
		assert.Equal(t, 3, s.seen.Replicas(), holder)
		assert.Regexp(t, `^\[a[23] b1 c1\]$`, s.nodesOfPods(), holder)
		assert.Zero(t, s.abrupt, holder)
	}
}

func TestAnAnnotationFromTheMiddleOfASpareOrAStandInEndsWithTheRightCount(t *testing.T) {
	const prefix = `{"cluster":"ours","version":{"epoch":0,"generation":1},`
	for name, c := range map[string]struct {
		annotation string
		found      plan.Size
	}{
		"a stand-in": {`"wrote":4,"found":{"replicas":2},"beforeStandIns":3}`, plan.Size{Replicas: 4}},
		"three, under an HPA": {
			`"wrote":6,"byHPA":true,"wroteMax":6,"found":{"replicas":3,"min":3,"max":3},"scaled":{"generation":4,"from":5,"to":6},"beforeStandIns":3}`,
			plan.Size{Replicas: 6, Min: 6, Max: 6},
		},
		"a spare": {
			`"wrote":4,"byHPA":true,"wroteMax":4,"found":{"replicas":3,"min":3,"max":3},"scaled":{"generation":2,"from":3,"to":4},` +
				`"replacement":{"pod":"old","node":"a2","newest":5,"last":9,"count":1},"faulty":{"nodes":"a2","spare":1,"last":9}}`,
			plan.Size{Replicas: 4, Min: 4, Max: 4},
		},
		"a spare that was yet to be added": {`"wrote":3,"found":{"replicas":1},"faulty":{"nodes":"a2","spare":1,"last":9}}`, plan.Size{Replicas: 3}},
		"one that was about to go":         {`"wrote":4,"found":{"replicas":1},"evictions":{"replicaSet":"coredns-0","count":1,"last":9,"crowding":1,"hosts":3},"faulty":{"nodes":"a2","last":9}}`, plan.Size{Replicas: 4}},
	} {
		s, want := simulate(newWorld(t), "a1", "a2", "a3"), plan.Size{Replicas: 3}
		annotations := s.seen.Deployment.Annotations
		if c.found.Max != 0 {
			delete(annotations, intent.MemoryAnnotation)
			annotations, want = map[string]string{}, three
			s.withHPA(int32(c.found.Min), int32(c.found.Max)).seen.HPA().Annotations = annotations
		}
		annotations[intent.MemoryAnnotation], s.seen.Remembered = prefix+c.annotation, nil
		s.someoneScales(intent.Manager, c.found.Replicas)
		s.run(10 * time.Minute)
		assert.Equal(t, want, s.counts(), name)
		assert.Zero(t, s.abrupt, name)
	}
}

func TestAReplicaThatARolloutHoldsIsReportedAndFightsNoHPA(t *testing.T) {
	s := simulate(newWorld(t).withHPA(3, 10), "a1", "a2", "a3")
	s.newPods = neverStarts
	s.join("b1")
	s.run(15 * time.Second)
	s.template++
	for _, s.load = range []int{8, 4} {
		s.run(5 * time.Minute)
	}
	assert.Equal(t, plan.Size{Replicas: 4, Min: 4, Max: 10}, s.counts())
	assert.Equal(t, 1, s.count(plan.ReplicasSet))
	assert.Contains(t, s.found(finding.ShrinkHeld), "rollout")
}

func TestTwoShortStallsAreNotOneLongOne(t *testing.T) {
	s := spread(t)
	s.withManifest("sizing: false")
	for range 2 {
		stalled := s.spoil("a2")
		s.run(6 * time.Second)
		delete(s.fates, stalled)
		s.run(time.Minute)
	}
	assert.Zero(t, s.count(plan.PodEvicted))
}

func TestNoPodGoesForOneThatCannotBeSeenToAnswer(t *testing.T) {
	s := simulate(newWorld(t), "a1", "a1", "a2")
	before := s.names()
	s.join("a3")
	s.acting = false
	for range 100 {
		s.run(time.Second)
		s.converge(func() plan.Plan { return s.decide(plan.Request{Confirmed: true, Answers: plan.Answers{}}) })
	}
	assert.Equal(t, 1, s.count(plan.ReplicaAdded))
	assert.Equal(t, before, s.names())
}

func TestMoreDeadNodesThanAreRememberedAreNotedOnce(t *testing.T) {
	s := simulate(newWorld(t), "a1", "a2", "a3", "a4", "a5", "b1", "b2", "b3", "b4", "b5", "b6")
	for _, h := range s.hosts[:5] {
		h.down = s.now
	}
	s.run(30 * time.Second)
	assert.Len(t, s.taken, 1)
}

func TestATrialThatNobodyHasWatchedWaitsForAnswers(t *testing.T) {
	s := spread(t)
	wrong := s.spoil("a2")
	s.run(time.Second)
	s.acting = false
	s.run(5 * time.Minute)
	s.converge(func() plan.Plan { return s.decide(plan.Request{Confirmed: true}) })
	s.acting = true
	s.run(20 * time.Second)
	assert.False(t, s.has(wrong))
	assert.Equal(t, 1, s.count(plan.ReplicaAdded))
}

func TestAPodThatIsMadeInTheSameSecondAsTheLastIsTried(t *testing.T) {
	s := spread(t)
	wrong := s.spoil("a2")
	s.withControl(4)
	s.run(time.Minute)
	assert.False(t, s.has(wrong))
}

func TestAStalePodHasTimeToReconnect(t *testing.T) {
	s := spread(t)
	s.stale = true
	stale := s.spoil("a2")
	s.run(40 * time.Second)
	delete(s.fates, stale)
	s.run(time.Minute)
	require.Equal(t, []plan.Kind{plan.PodTakenOut}, slices.Compact(s.kinds()))

	s.spoil("a2")
	s.run(time.Minute)
	assert.False(t, s.has(stale), "it has not")
}

func TestADeadNodesPodIsLeftToAFallThatIsDue(t *testing.T) {
	for control, adds := range map[int]bool{3: true, 1: false} {
		w := newWorld(t).withManifest("policy: {prevent-single-point-failure: false}").setNodes(0, 3).withControl(3)
		w.resize()
		w.placePods("n0", "n1", "n2")
		w.withControl(control).setNode("n2", notReady)
		w.seen.Pods[2].Ready = false
		w.wait(time.Minute)
		p := w.decide(plan.Request{Confirmed: true})
		assert.Equal(t, adds, slices.ContainsFunc(p.Actions, func(a plan.Action) bool { return a.Kind == plan.ReplicaAdded }), "%d control nodes", control)
	}
}
