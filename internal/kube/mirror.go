// Package kube observes one DNS target in Kubernetes, and carries out plans on it.
package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest/cpa"
	"github.com/dnsfloor/dnsfloor/internal/kube/follow"
	"github.com/dnsfloor/dnsfloor/internal/kube/marking"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/plan/nodecache"
)

type (
	hpa    = autoscalingv2.HorizontalPodAutoscaler
	budget = policyv1.PodDisruptionBudget
)

// Mirror is a live copy of all that bears on one target. Writes go through it,
// so that it never shows the state from before its own last write.
type Mirror struct {
	// Marker takes pods out of service. A Mirror that only observes needs none.
	Marker *marking.Marker
	// Services tells a plan which pods clients use, if its owner runs it.
	Services *Services

	client  *kubernetes.Clientset
	target  intent.Target
	changed notify.Signal

	nodes       *informer[*corev1.Node, *nodecache.Node]
	deployments *informer[*appsv1.Deployment, *appsv1.Deployment]
	hpas        *informer[*hpa, *hpa]
	budgets     *informer[*budget, *budget]
	// fixed lists every informer but that of the pods, which follows the target's selector.
	fixed []anyInformer
	// retargeted wakes the goroutine that runs the pods' informer.
	retargeted chan struct{}

	mu        sync.Mutex
	nodeCache *nodecache.Cache
	// deploymentStores has one for the target's namespace, first, and one for each autoscaler's.
	deploymentStores []*objectStore[*appsv1.Deployment]
	hpaStore         *objectStore[*hpa]
	budgetStore      *objectStore[*budget]
	pods             *informer[*corev1.Pod, replica]
	podStore         *podStore
	selector         string
	remembered       *plan.Memory
	// budgetForbidden is set for a while after a write to the budget was.
	budgetForbidden bool
}

// anyInformer is an informer of any kind of object.
type anyInformer interface {
	Run(context.Context)
	state() informerState
	verify(ctx context.Context, evenIfUnchanged bool) error
}

// NewMirror returns a Mirror that is empty until it runs.
func NewMirror(client *kubernetes.Clientset, target intent.Target, autoscalerNamespaces []string) *Mirror {
	m := &Mirror{client: client, target: target, nodeCache: nodecache.New(), podStore: &podStore{byName: map[string]replica{}}, retargeted: make(chan struct{}, 1)}
	m.Services = &Services{client: client, namespace: target.Namespace, wake: m.changed.Fire, servicesErr: ErrNotSynced, slicesErr: ErrNotSynced}
	m.hpaStore = newObjectStore(func(h *hpa) bool {
		return h.Spec.ScaleTargetRef.Kind == "Deployment" && h.Spec.ScaleTargetRef.Name == target.Deployment
	})
	m.budgetStore = newObjectStore(func(*budget) bool { return true })

	m.nodes = newInformer(m, client.CoreV1().RESTClient(), "Nodes", metav1.NamespaceAll, nodecache.Trim, nodeStore{m.nodeCache})
	m.hpas = newInformer(m, client.AutoscalingV2().RESTClient(), "HorizontalPodAutoscalers", target.Namespace, follow.Whole, m.hpaStore)
	m.budgets = newInformer(m, client.PolicyV1().RESTClient(), "PodDisruptionBudgets", target.Namespace, follow.Whole, m.budgetStore)
	m.budgets.optional = plan.WatchBudgets
	m.deployments = m.deploymentInformer(target.Namespace)
	m.fixed = []anyInformer{m.nodes, m.hpas, m.budgets, m.deployments}
	for _, namespace := range autoscalerNamespaces {
		if namespace != target.Namespace {
			autoscalers := m.deploymentInformer(namespace)
			autoscalers.optional = plan.WatchAutoscalers
			m.fixed = append(m.fixed, autoscalers)
		}
	}
	return m
}

func (m *Mirror) deploymentInformer(namespace string) *informer[*appsv1.Deployment, *appsv1.Deployment] {
	store := newObjectStore(func(d *appsv1.Deployment) bool { return m.isTarget(d) || m.isRunningAutoscaler(d) })
	m.deploymentStores = append(m.deploymentStores, store)
	return newInformer(m, m.client.AppsV1().RESTClient(), "Deployments", namespace, follow.Whole, store)
}

func (m *Mirror) isTarget(d *appsv1.Deployment) bool {
	return d.Namespace == m.target.Namespace && d.Name == m.target.Deployment
}

func (m *Mirror) isRunningAutoscaler(d *appsv1.Deployment) bool {
	flags, found := cpa.FromPod(d.Namespace, d.Spec.Template.Spec)
	running := ptr.Deref(d.Spec.Replicas, 1) > 0 // Not its status, which would refuse a deploy just after it was scaled to 0.
	return found && running && flags.Sizes(m.target.Namespace, m.target.Deployment)
}

// Run watches Kubernetes until ctx ends.
func (m *Mirror) Run(ctx context.Context) {
	var fixed []func(context.Context)
	for _, f := range m.fixed {
		fixed = append(fixed, f.Run)
	}
	defer notify.Start(ctx, fixed...)()
	for ctx.Err() == nil {
		m.watchPods(ctx)
	}
}

// watchPods watches the pods that the target selects, until it selects others.
func (m *Mirror) watchPods(ctx context.Context) {
	stop := func() {}
	m.locked(func() {
		if m.selector != "" {
			pods := newInformer(m, m.client.CoreV1().RESTClient(), "pods", m.target.Namespace, m.replicaOf, m.podStore)
			pods.Select.LabelSelector, pods.optional, m.pods = m.selector, plan.WatchPods, pods
			stop = notify.Start(ctx, pods.Run)
		}
	})
	notify.Await(ctx, m.retargeted)
	stop()
}

func (m *Mirror) replicaOf(pod *corev1.Pod) replica {
	reduced, live := plan.PodOf(pod, m.target.Deployment)
	r := replica{Pod: reduced, live: live}
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
		r.daemonSet = owner.Name
	}
	return r
}

// Target returns what is mirrored.
func (m *Mirror) Target() intent.Target { return m.target }

// Changed returns a channel that is closed at the next change that could matter to a plan.
func (m *Mirror) Changed() <-chan struct{} { return m.changed.Next() }

func (m *Mirror) locked(do func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	do()
}

// update runs change under the lock, and announces it if it says that something changed.
func (m *Mirror) update(change func() bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.deployment()
	if !change() {
		return
	}
	selector := m.selector
	if deployment := m.deployment(); deployment != nil && deployment != before {
		selector = metav1.FormatLabelSelector(deployment.Spec.Selector)
	} else if selector == "" && m.deployments.lists > 0 {
		selector = intent.DNSSelector // The pods' owners show whether DNS is a DaemonSet, which the account may not read.
	}
	if selector != m.selector {
		m.selector, m.pods = selector, nil
		notify.Nudge(m.retargeted)
	}
	if memory, found := m.objects().Memory(); found {
		m.remembered = &memory
	}
	m.changed.Fire()
}

func (m *Mirror) deployment() *appsv1.Deployment {
	return m.deploymentStores[0].objects[m.target.Deployment]
}

// objects is the part of the snapshot that holds dnsfloor's memory.
func (m *Mirror) objects() plan.Snapshot {
	return plan.Snapshot{Target: m.target, Deployment: m.deployment(), HPAs: m.hpaStore.sorted(), Remembered: m.remembered}
}

func (m *Mirror) snapshot() plan.Snapshot {
	seen, pods := m.objects(), m.podStore.summed()
	seen.Pods, seen.Spread = pods.pods, pods.spread
	seen.Budgets, seen.Nodes, seen.Forbidden = m.budgetStore.sorted(), m.nodeCache.Reader(), m.forbidden()
	if seen.Deployment == nil {
		seen.DaemonSet = pods.daemonSet
	}
	for _, store := range m.deploymentStores {
		for _, d := range store.objects {
			if !m.isTarget(d) {
				seen.Autoscalers = append(seen.Autoscalers, d.Namespace+"/"+d.Name)
			}
		}
	}
	slices.Sort(seen.Autoscalers)
	return seen
}

// ErrNotSynced means that a whole view of Kubernetes has yet to arrive.
var ErrNotSynced = errors.New("the view of Kubernetes is still loading")

// View calls read with the snapshot, which it must not keep, unless part of
// it has never arrived: an error is never seen as an empty cluster. A part that is
// optional and forbidden is not waited for, and the snapshot says that it lacks it.
func (m *Mirror) View(nodeSelector string, read func(plan.Snapshot)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, state := range m.states() {
		if state.lists == 0 {
			return cmp.Or(m.failure(), ErrNotSynced)
		}
	}
	seen := m.snapshot()
	if seen.Deployment != nil {
		m.nodeCache.CountFor(nodeSelector, seen.Deployment)
		var forbidden bool
		if seen.Traffic, forbidden = m.Services.Traffic(seen.Deployment.Spec.Template.Labels); forbidden {
			seen.Forbidden = append(seen.Forbidden, plan.WatchServices)
		}
	}
	read(seen)
	return nil
}

// Await returns once the Mirror is live, or a watch has failed.
func (m *Mirror) Await(ctx context.Context) error {
	for {
		changed := m.Changed()
		if err := m.Err(); err != nil || m.Live() {
			return err
		}
		if !notify.Await(ctx, changed) {
			return ErrNotSynced
		}
	}
}

// Live reports whether every watch is open that may be, so that the snapshot is current.
func (m *Mirror) Live() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(m.states(), func(s informerState) bool { return !s.watching || s.stale })
}

// Err returns why a watch cannot be opened or believed, if one cannot.
func (m *Mirror) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failure()
}

func (m *Mirror) failure() error {
	for _, state := range m.states() {
		if state.err != nil {
			return state.err
		}
	}
	if m.stale() {
		return ErrStaleCache
	}
	return nil
}

func (m *Mirror) states() []informerState {
	var states []informerState
	for _, f := range m.informers() {
		if state := f.state(); !state.forbidden {
			states = append(states, state)
		}
	}
	if m.pods == nil && m.selector != "" {
		states = append(states, informerState{})
	}
	return states
}

func (m *Mirror) informers() []anyInformer {
	if m.pods == nil {
		return m.fixed
	}
	return append(slices.Clip(m.fixed), m.pods)
}
