package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// connected has a floor of 3, one replica, and no mutating policy.
func connected(t *testing.T) *world {
	t.Helper()
	w := newWorld(t).withControl(3)
	w.intent.Credential = &intent.Credential{}
	return w
}

func (w *world) advice() []finding.Finding {
	return w.decide(plan.Request{Confirmed: true, Command: true}).Advice
}

// applies has a field manager apply the replicas on the server.
func (w *world) applies(manager string, replicas int) {
	w.someoneScales(manager, replicas)
	w.seen.Deployment.ManagedFields[1].Operation = metav1.ManagedFieldsOperationApply
}

// appliesOnTheClient has a field manager create one replica from this spec.
func (w *world) appliesOnTheClient(manager, spec string) {
	w.someoneScales(manager, 1)
	w.seen.Deployment.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"spec":` + spec + `}`}
}

func TestAnInstallerThatSetALowerCountIsNamedWithItsSetting(t *testing.T) {
	for setting, install := range map[string]func(*world){
		"set the replicas to 3; CoreDNS's and RKE2's charts call that replicaCount": func(w *world) { w.someoneScales("helm", 1) },
		"set the minReplicas to 3 (and maxReplicas to at least that)":               func(w *world) { w.withHPA(1, 2).someoneSets("helm-controller", 1) },
		"set the replicas to 5": func(w *world) { w.withHPA(5, 9).applies("helm", 1) },
		"Kustomization ignore: [{paths: [/spec/replicas], target: {kind: Deployment, name: coredns}}]": func(w *world) {
			w.applies("kustomize-controller", 2)
		},
		"ignoreDifferences: [{group: apps, kind: Deployment, name: coredns, jsonPointers: [/spec/replicas]}]": func(w *world) {
			w.appliesOnTheClient("argocd-controller", `{"replicas":1}`)
		},
		"set spec.replicas to 3 in the Deployment coredns": func(w *world) { w.applies("eks", 2) },
		"set spec.replicas to 3":                           func(w *world) { w.appliesOnTheClient("kubectl-client-side-apply", `{"replicas":1}`) },
	} {
		w := connected(t)
		install(w)
		advice := w.advice()
		require.Equal(t, []finding.Code{finding.InstallerResets}, codes(advice), setting)
		assert.Contains(t, advice[0].Remedy, setting)
	}
}

func TestNoInstallerIsBlamedWithoutEvidence(t *testing.T) {
	for name, install := range map[string]func(*world){
		"a mutating policy":             func(w *world) { w.applies("helm", 1); w.intent.Credential.MutatingPolicy = true },
		"not connected yet":             func(w *world) { w.applies("helm", 1); w.intent.Credential = nil },
		"the chart names the floor":     func(w *world) { w.applies("helm", 3) },
		"kubeadm":                       func(w *world) { w.someoneScales("kubeadm", 2) },
		"k3s":                           func(w *world) { w.someoneScales("deploy@node1", 1) },
		"the manual's second owner":     func(w *world) { w.applies("keep-replicas", 2) },
		"a default that kubectl owns":   func(w *world) { w.appliesOnTheClient("kubectl-client-side-apply", "{}") },
		"a default that Helm owns":      func(w *world) { w.withHPA(1, 2).someoneScales("helm", 1) },
		"a write to scale":              func(w *world) { w.applies("keda", 1); w.seen.Deployment.ManagedFields[1].Subresource = "scale" },
		"Flux applies dnsfloor's count": func(w *world) { w.resize(); w.applies("kustomize-controller", 3); w.withMin(5) },
	} {
		w := connected(t)
		install(w)
		assert.Empty(t, w.advice(), name)
	}
}

func TestACountThatEqualledTheFloorIsNamedOnceTheFloorRises(t *testing.T) {
	w := connected(t)
	w.applies("kustomize-controller", 3)
	assert.Empty(t, w.advice())
	w.resize()
	assert.Equal(t, []finding.Code{finding.InstallerResets}, codes(w.withMin(5).advice()))
}
