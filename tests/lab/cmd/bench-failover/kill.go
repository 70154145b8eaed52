package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/dnsfloor/dnsfloor/tests/harness"
	"github.com/dnsfloor/dnsfloor/tests/lab"
)

const (
	// margin is for how long queries run before a cut, and after the last thing that is awaited.
	margin = 5 * time.Second
	// shortestCut lets a resolver that began as the losses ended ask again, and give up, before the node is back.
	shortestCut = 13 * time.Second
	// nextLoss is the time from one loss to the one that follows it.
	nextLoss = time.Minute
)

// loss is a result whose queries are yet to be counted.
type loss struct {
	result
	cut, end time.Time
}

// kill measures the death of a scenario's victims, any that follows, and their return.
func (b *bench) kill(ctx context.Context, s scenario) ([]result, error) {
	if err := b.arrange(ctx, s); err != nil {
		return nil, err
	}
	streams := b.startClients(ctx, lab.ClusterName)
	time.Sleep(margin)
	if err := b.checkLeaders(ctx, s); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", errLeadMoved, err), stop(streams))
	}

	var losses []loss
	var dead []*lab.Node
	for next := &s; next != nil; next = next.Then {
		l, err := b.cut(ctx, *next, &dead)
		if err != nil {
			return nil, err
		}
		losses = append(losses, l)
	}

	err := b.revive(ctx, dead)
	if err := stop(streams); err != nil {
		return nil, err
	}
	var results []result
	for i, l := range losses {
		for _, stream := range streams {
			counted := stream.between(l.cut.Add(-margin), l.cut, l.end)
			if i == len(losses)-1 {
				counted.LostOnReturn = len(stream.between(l.end, l.end, time.Now()).Lost)
			}
			l.Series = append(l.Series, counted)
		}
		results = append(results, l.result)
	}
	if err != nil || b.respreads() {
		return results, err
	}
	// The clients have stopped by now, because a pod that is simply deleted costs them queries.
	if err := harness.Until(ctx, b.spread); err != nil {
		return results, err
	}
	return results, b.awaitServing(ctx)
}

// respreads reports whether dnsfloor puts a pod on each node again. Among more than three nodes, two pods on one are no crowd.
func (b *bench) respreads() bool { return len(b.Nodes) <= 3 }

// errLeadMoved says that no node was cut, since the case would have been an easier one than it claims.
var errLeadMoved = errors.New("cannot keep the leaders in place")

// arrange gives each node the part that the scenario names.
func (b *bench) arrange(ctx context.Context, s scenario) error {
	group, groupCtx := errgroup.WithContext(ctx)
	if s.Options.Stacked && b.Planes[s.Leader].Leads(ctx) != nil {
		group.Go(func() error { return b.Planes[s.Leader].Lead(groupCtx) })
	}
	if b.members.CheckMembers(ctx) != nil {
		group.Go(func() error { return b.members.RestartMembers(groupCtx) })
	}
	if s.Balanced {
		group.Go(func() error { return b.Planes[0].ConnectProxy(groupCtx, s.ProxyEnv...) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := b.awaitServing(ctx); err != nil {
		return err
	}
	return b.restartCaches(ctx)
}

func (b *bench) checkLeaders(ctx context.Context, s scenario) error {
	if err := b.members.CheckMembers(ctx); err != nil || !s.Options.Stacked {
		return err
	}
	return b.Planes[s.Leader].Leads(ctx)
}

// cut adds a scenario's victims to the dead, and watches until Kubernetes and dnsfloor have done all that they will.
func (b *bench) cut(ctx context.Context, s scenario, dead *[]*lab.Node) (loss, error) {
	l := loss{result: result{scenario: s}}
	var victims []*lab.Node
	for _, i := range s.Victims {
		victims = append(victims, b.Nodes[i])
	}
	*dead = append(*dead, victims...)
	doomed, err := b.podsOn(ctx, victims)
	if err != nil {
		return l, err
	}
	if l.Connections, err = b.connections(ctx, doomed); err != nil {
		return l, err
	}

	say("Cutting %s", names(victims))
	l.cut = time.Now()
	if err := lab.Cut(ctx, victims...); err != nil {
		return l, err
	}
	if err := b.watch(ctx, &l, doomed[len(doomed)-1], *dead); err != nil {
		return l, err
	}
	for i, c := range b.contenders {
		for _, pod := range doomed[i] {
			if err := b.AwaitDropped(ctx, c.dns, &pod); err != nil {
				return l, err
			}
		}
	}
	if s.Then != nil {
		time.Sleep(time.Until(l.cut.Add(nextLoss)))
	} else {
		time.Sleep(max(margin, time.Until(l.cut.Add(shortestCut))))
	}
	// A query that is under way at the next cut is lost to that.
	l.end, l.Load = time.Now().Add(-lab.QueryInterval), harness.LoadAverage()
	return l, nil
}

// watch times what follows a cut.
func (b *bench) watch(ctx context.Context, l *loss, doomed []corev1.Pod, dead []*lab.Node) error {
	group, ctx := errgroup.WithContext(ctx)
	timed := func(took *time.Duration, await func() error) {
		group.Go(func() error {
			err := await()
			*took = time.Since(l.cut)
			return err
		})
	}
	if l.Balanced {
		group.Go(func() error { return b.Planes[len(b.Planes)-1].Balance(ctx) })
	}
	if !l.SameNode {
		timed(&l.Marked, func() error { return b.awaitMarked(ctx, doomed) })
	}
	if l.Replaced > 0 {
		timed(&l.Whole, func() error { return b.AwaitReplaced(ctx, lab.ClusterDNS(), len(b.Nodes), dead...) })
	}
	if l.Options.Stacked && slices.Contains(l.Victims, l.Leader) {
		timed(&l.Successor, func() error { return b.awaitSuccessor(ctx, b.Nodes[l.Leader]) })
	}
	return group.Wait()
}

// podsOn returns each contender's pods on the victims, and fails unless dnsfloor's DNS has one on each.
func (b *bench) podsOn(ctx context.Context, victims []*lab.Node) (doomed [][]corev1.Pod, err error) {
	for _, n := range victims {
		if _, err := b.PodOn(ctx, lab.ClusterDNS(), n); err != nil {
			return nil, err
		}
	}
	for _, c := range b.contenders {
		pods, err := b.Pods(ctx, c.dns)
		if err != nil {
			return nil, err
		}
		doomed = append(doomed, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !lab.IsOn(&pod, victims...) }))
	}
	return doomed, nil
}

func (b *bench) awaitMarked(ctx context.Context, pods []corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	for _, pod := range pods {
		changes, err := b.Client.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
		if err != nil {
			return err
		}
		_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
			changed, ok := event.Object.(*corev1.Pod)
			return ok && lab.ReadyCondition(changed).Status == corev1.ConditionFalse, nil
		})
		if err != nil {
			return fmt.Errorf("cannot see pod %s marked: %w", pod.Name, err)
		}
	}
	return nil
}

// awaitSuccessor waits until another node leads the controller managers, and its controllers work.
func (b *bench) awaitSuccessor(ctx context.Context, dead *lab.Node) error {
	err := harness.Until(ctx, func(ctx context.Context) error {
		leader, err := b.ControllersLeader(ctx)
		if err == nil && leader == dead.Name {
			return errors.New("the controller managers have no new leader")
		}
		return err
	})
	if err != nil {
		return err
	}
	return b.AwaitControllers(ctx)
}

// revive brings the nodes back, and waits until dnsfloor has moved the pods that it will, and the replaced ones are gone.
func (b *bench) revive(ctx context.Context, dead []*lab.Node) error {
	say("Reconnecting %s", names(dead))
	for _, n := range dead {
		if err := n.Reconnect(ctx); err != nil {
			return err
		}
	}
	if err := b.members.EndWaits(ctx); err != nil {
		return err
	}
	if b.respreads() {
		return b.awaitServing(ctx)
	}
	if err := harness.Until(ctx, func(ctx context.Context) error { _, err := b.settledPods(ctx); return err }); err != nil {
		return err
	}
	time.Sleep(margin)
	return nil
}

// settledPods returns the pods of dnsfloor's DNS, and fails unless they and the nodes are all ready.
func (b *bench) settledPods(ctx context.Context) ([]corev1.Pod, error) {
	for _, n := range b.Nodes {
		if err := n.AwaitReady(ctx); err != nil {
			return nil, err
		}
	}
	pods, err := b.Pods(ctx, lab.ClusterDNS())
	unsettled := func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || lab.ReadyCondition(&pod).Status != corev1.ConditionTrue
	}
	if err == nil && (len(pods) != len(b.Nodes) || slices.ContainsFunc(pods, unsettled)) {
		return nil, errors.New("pods are still coming and going")
	}
	return pods, err
}

// spread fails unless each node has one pod of dnsfloor's DNS, and then deletes one that shares a node.
func (b *bench) spread(ctx context.Context) error {
	pods, err := b.settledPods(ctx)
	if err != nil {
		return err
	}
	taken := map[string]bool{}
	for _, pod := range pods {
		if taken[pod.Spec.NodeName] {
			err := b.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
			return errors.Join(fmt.Errorf("%s has two pods", pod.Spec.NodeName), err)
		}
		taken[pod.Spec.NodeName] = true
	}
	return nil
}

func names(nodes []*lab.Node) (names []string) {
	for _, n := range nodes {
		names = append(names, n.Name)
	}
	return names
}
