package plan_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// judged is a world whose pods have answers.
type judged struct {
	*world
	answers plan.Answers
}

var (
	good    = plan.Answer{OK: true}
	outlier = plan.Answer{Outlier: true, Evictable: true, Why: "does not answer"}
)

// newJudged has the pods a, b and c on n0, n1 and n2.
func newJudged(t *testing.T, manifest string) judged {
	t.Helper()
	w := judged{newWorld(t).setNodes(0, 3).withControl(3), plan.Answers{}}
	w.withManifest(manifest).withControl(3).resize()
	w.add("a", "n0", good)
	w.add("b", "n1", good)
	w.add("c", "n2", good)
	w.wait(time.Hour)
	return w
}

func (w judged) add(name, node string, answer plan.Answer) {
	w.seen.Pods = append(w.seen.Pods, plan.Pod{
		Name: name, UID: types.UID(name), ReplicaSet: "coredns-1", Node: node, Ready: true, Since: w.now, Created: intent.InstantOf(w.now),
	})
	w.answers[types.UID(name)] = answer
	w.seen.Deployment.Status.ObservedGeneration = w.seen.Deployment.Generation
	w.seen.Deployment.Status.UpdatedReplicas = int32(len(w.seen.Pods))
}

// after lets time pass, runs the loop, and returns what it did to pods, and its findings.
func (w judged) after(d time.Duration) (did []string, found []finding.Code) {
	w.wait(d)
	w.taken = nil
	p := w.settle(plan.Request{Confirmed: true, Answers: w.answers})
	for _, action := range w.taken {
		switch write := action.Write.(type) {
		case plan.Mark:
			did = append(did, "mark "+write.Pod)
		case plan.Evict:
			did = append(did, "evict "+write.Pod)
		}
	}
	return did, codes(p.Findings)
}

func (w judged) expect(d time.Duration, want ...string) []finding.Code {
	did, found := w.after(d)
	require.Equal(w.t, want, did)
	return found
}

func (w judged) replaceA() {
	w.answers["a"] = outlier
	w.expect(0, "mark a")
	w.expect(time.Second)
	w.expect(2*time.Second, "evict a")
}

func TestNothingMoreIsEvictedUntilTheReplacementIsOK(t *testing.T) {
	w := newJudged(t, "{}")
	w.replaceA()
	w.add("d", "n1", plan.Answer{})
	w.answers["c"] = outlier
	w.expect(time.Second, "mark c")
	assert.Contains(t, w.expect(time.Minute), finding.ReplaceBlocked)
	w.answers["d"] = good
	w.expect(time.Second, "evict c")
}

func TestAnOutlierIsOnlyMarkedUntilItsFaultLasts(t *testing.T) {
	w := newJudged(t, "{}")
	w.answers["a"] = plan.Answer{Outlier: true}
	w.expect(0, "mark a")
	w.expect(time.Minute)
}

func TestAMendedNodeIsForgotten(t *testing.T) {
	w := newJudged(t, "follow: false")
	w.replaceA()
	w.add("d", "n0", outlier)
	w.expect(time.Second, "mark d")
	w.resize()
	assert.Equal(t, 3, w.intent.Sizing.Floor, "a resize does not make the spare replica permanent")
	w.answers["d"] = good
	assert.NotContains(t, w.expect(time.Second), finding.FaultyNode)
}

func TestASpareReplicaKeepsToMax(t *testing.T) {
	w := newJudged(t, "policy: {max: 3}")
	w.replaceA()
	w.add("d", "n0", outlier)
	w.expect(time.Second, "mark d")
	assert.Equal(t, [2]int{3, 3}, w.size())
}

func TestAnOutlierIsLeftAlone(t *testing.T) {
	for name, change := range map[string]func(judged){
		"while paused":  func(w judged) { w.seen.Deployment.Annotations[intent.PausedAnnotation] = "true" },
		"if turned off": func(w judged) { w.withManifest("availability: {replace: false}").withControl(3) },
		"in a rollout": func(w judged) {
			w.seen.Pods[2].ReplicaSet, w.seen.Deployment.Status.UpdatedReplicas = "coredns-2", 1
		},
		"in an outage":          func(w judged) { w.setNodes(1, 3, notReady) },
		"if it is the last":     func(w judged) { w.seen.Pods[1].Ready, w.seen.Pods[2].Ready = false, false },
		"if it is not ready":    func(w judged) { w.seen.Pods[0].Ready = false },
		"while DNS is released": func(w judged) { w.intent.Sizing = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w := newJudged(t, "{}")
			w.answers["a"] = outlier
			change(w)
			w.expect(0)
			w.expect(time.Minute)
		})
	}
}

func TestABudgetKeepsAnOutlierFromEviction(t *testing.T) {
	w := newJudged(t, "{}")
	theirs := w.ownBudget()
	theirs.Name, theirs.Spec.UnhealthyPodEvictionPolicy, theirs.Status.DesiredHealthy, theirs.Status.CurrentHealthy = "theirs", nil, 3, 2
	w.answers["a"] = outlier
	w.expect(0, "mark a")
	assert.Contains(t, w.expect(time.Minute), finding.ReplaceBlocked)
	theirs.Status.DesiredHealthy = 2
	w.expect(0, "evict a")
}

// says returns the text of one of status's findings.
func (w *world) says(code finding.Code) string {
	p := w.decide(plan.Request{})
	for _, f := range append(plan.Health(w.intent, w.seen, p, w.now), p.Findings...) {
		if f.Code == code {
			return f.Error()
		}
	}
	return ""
}

func TestAnHPAThatCannotGrow(t *testing.T) {
	pinned := newWorld(t).setNodes(0, 3).withHPA(1, 2).withControl(3)
	pinned.resize()
	assert.Contains(t, pinned.says(finding.HPAAtMaximum), "had a maximum of 2, and is now held at exactly 3")

	w := newWorld(t).withHPA(1, 5)
	w.resize()
	w.someoneScales("kube-controller-manager", 5)
	w.seen.HPA().OwnerReferences = []metav1.OwnerReference{{Kind: "ScaledObject", Name: "dns", Controller: new(true)}}
	w.seen.HPA().Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{
		Type: autoscalingv2.ScalingLimited, Status: corev1.ConditionTrue, Reason: "TooManyReplicas", LastTransitionTime: metav1.NewTime(w.now),
	}}
	assert.Empty(t, w.says(finding.HPAAtMaximum), "a peak is no finding")
	w.wait(24 * time.Hour)
	assert.Contains(t, w.says(finding.HPAAtMaximum), "raise the maximum in ScaledObject kube-system/dns")
}

func TestAFightOverAnOwnedHPANamesItsOwner(t *testing.T) {
	w := newWorld(t).setNodes(0, 3).withHPA(1, 10).withControl(3)
	w.seen.HPA().OwnerReferences = []metav1.OwnerReference{{Kind: "ScaledObject", Name: "dns", Controller: new(true)}}
	w.resize()
	for range 3 {
		w.someoneSets("keda", 1)
		w.loop()
	}
	assert.Contains(t, w.says(finding.FightingWriter), "ScaledObject kube-system/dns owns the HPA")
}

func TestAPodThatWasKilledForMemory(t *testing.T) {
	w := newWorld(t).setNodes(0, 100)
	pod, _ := plan.PodOf(&corev1.Pod{
		Spec: corev1.PodSpec{NodeName: "n0", Containers: []corev1.Container{{
			Name: "coredns", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("60Mi")}},
		}}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name:                 "coredns",
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"}},
		}}},
	}, "coredns")
	w.seen.Pods = []plan.Pod{pod}
	assert.Equal(t, "killed for memory; CrashLoopBackOff", pod.Reason)
	assert.Regexp(t, "killed for memory, at its limit of 60Mi.*100 Nodes.*about 65 MB", w.says(finding.OutOfMemory))
}

func TestTheWaitAfterADrainIsNamed(t *testing.T) {
	w := newWorld(t).setNodes(0, 3).withControl(3)
	w.resize()
	w.placePods("n0", "n0", "n0")
	w.setNode("n1", cordoned)
	w.setNode("n1")
	w.wait(time.Minute)
	assert.Contains(t, w.says(finding.SinglePointOfFailure), "moves no pod until 12:03:00 UTC")
}
