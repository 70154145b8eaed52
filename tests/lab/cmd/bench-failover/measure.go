package main

import (
	"context"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/dnsfloor/dnsfloor/internal/failover"
	"github.com/dnsfloor/dnsfloor/tests/harness"
	"github.com/dnsfloor/dnsfloor/tests/lab"
)

// margin is for how long queries run before the cut, and after the last Service has dropped its pod.
const margin = 5 * time.Second

// calm is for how long every pod has served when a fault strikes, so that none is excused as a new one.
const calm = 20 * time.Second

// contender is one DNS under measurement.
type contender struct {
	name    string
	dns     lab.DNS
	doomed  *corev1.Pod
	traffic *lab.Traffic
}

// measure runs scenarios that can share a lab, one after another.
func measure(ctx context.Context, group []scenario) ([]measurement, error) {
	options := group[0].Options
	options.Progress = os.Stderr
	l, err := lab.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	contenders, err := group[0].install(ctx, l)
	if err != nil {
		return nil, l.Explain(err)
	}
	var all []measurement
	for _, s := range group {
		fmt.Fprintf(os.Stderr, "==> %s: %s\n", s.Name, s.Title)
		if err := s.prepare(ctx, l, contenders); err != nil {
			return all, l.Explain(err)
		}
		run := s.cut
		if s.Fault != "" {
			run = s.strike
		}
		m, err := run(ctx, l, contenders)
		if err != nil {
			return all, l.Explain(err)
		}
		all = append(all, m)
	}
	return all, nil
}

// install adds every DNS to the lab. dnsfloor's comes last.
func (s scenario) install(ctx context.Context, l *lab.Lab) ([]*contender, error) {
	victim := l.Nodes[s.Victim]
	rivals := map[string]lab.DNS{
		oneReplica:    {Namespace: "one-replica", IP: "10.96.0.11", Replicas: 1, On: victim},
		threeReplicas: {Namespace: "three-replicas", IP: "10.96.0.13", Replicas: 3},
	}
	var contenders []*contender
	for _, name := range s.Rivals {
		contenders = append(contenders, &contender{name: name, dns: rivals[name]})
		if err := l.AddDNS(ctx, rivals[name]); err != nil {
			return nil, err
		}
	}
	return append(contenders, &contender{name: withDNSFloor, dns: lab.ClusterDNS()}), l.Deploy(ctx)
}

// prepare returns once every DNS serves, and has a pod on the victim.
func (s scenario) prepare(ctx context.Context, l *lab.Lab, contenders []*contender) (err error) {
	for _, c := range contenders {
		hosts := l.Nodes
		if c.dns.On != nil {
			hosts = []*lab.Node{c.dns.On}
		}
		if err := l.AwaitServing(ctx, c.dns, hosts...); err != nil {
			return err
		}
		if c.doomed, err = l.PodOn(ctx, c.dns, l.Nodes[s.Victim]); err != nil {
			return err
		}
	}
	return l.AwaitArmed(ctx)
}

// checkParts fails if a busy start has moved a lead, which would make the case an easier one.
func (s scenario) checkParts(ctx context.Context, l *lab.Lab) error {
	if s.Options.Stacked {
		if err := l.Planes[s.Leader].Lead(ctx); err != nil {
			return err
		}
	}
	return l.CheckMembers(ctx)
}

// cut measures the death of the victim. The lab is of no use afterwards.
func (s scenario) cut(ctx context.Context, l *lab.Lab, contenders []*contender) (m measurement, err error) {
	if err := s.checkParts(ctx, l); err != nil {
		return m, err
	}
	victim := l.Nodes[s.Victim]
	for _, c := range contenders {
		c.traffic = l.SendQueries(ctx, c.dns, lab.ClusterName)
	}
	time.Sleep(margin)
	fmt.Fprintln(os.Stderr, "==> Cutting", victim.Name)
	cutAt := time.Now()
	if err := victim.Cut(ctx); err != nil {
		return m, err
	}
	if err := awaitMarking(ctx, l, contenders[len(contenders)-1].doomed); err != nil {
		return m, fmt.Errorf("cannot see the pod marked: %w", err)
	}
	m.Marked = time.Since(cutAt)
	for _, c := range contenders {
		if err := l.AwaitDropped(ctx, c.dns, c.doomed); err != nil {
			return m, err
		}
	}
	time.Sleep(margin)
	err = m.collect(contenders, cutAt, time.Now())
	return m, err
}

// strike measures a fault, and then mends it.
func (s scenario) strike(ctx context.Context, l *lab.Lab, contenders []*contender) (m measurement, err error) {
	time.Sleep(calm)
	var pods []*corev1.Pod
	for _, c := range contenders {
		pods = append(pods, c.doomed)
	}
	var strike *lab.Strike
	if victim := l.Nodes[s.Victim]; s.OnNode {
		strike, err = victim.Strike(ctx, s.Fault)
	} else {
		strike, err = victim.StrikePods(ctx, s.Fault, pods...)
	}
	if err != nil {
		return m, err
	}
	struckAt := time.Now()
	for _, c := range contenders {
		c.traffic = l.SendQueries(ctx, c.dns, strike.Question)
	}
	time.Sleep(s.Lasts)
	if err := m.collect(contenders, struckAt, struckAt.Add(s.Lasts)); err != nil {
		return m, err
	}
	if err := strike.Mend(ctx); err != nil {
		return m, err
	}
	for _, c := range contenders {
		if err := l.AwaitAnswering(ctx, c.dns, strike.Question); err != nil {
			return m, err
		}
	}
	return m, l.ForgetReplacements(ctx)
}

// collect stops the traffic, and keeps the queries that were sent before the end.
func (m *measurement) collect(contenders []*contender, start, end time.Time) error {
	m.Load = harness.LoadAverage()
	for _, c := range contenders {
		queries, err := c.traffic.Stop()
		if err != nil {
			return err
		}
		s := series{Name: c.name}
		for _, q := range queries {
			if q.Sent.After(end) {
				break
			}
			s.Sent = append(s.Sent, q.Sent.Sub(start))
			if q.Err != nil {
				s.Lost = append(s.Lost, q.Sent.Sub(start))
			}
		}
		m.Series = append(m.Series, s)
	}
	return nil
}

func awaitMarking(ctx context.Context, l *lab.Lab, pod *corev1.Pod) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	changes, err := l.Client.CoreV1().Pods(pod.Namespace).Watch(ctx, metav1.SingleObject(pod.ObjectMeta))
	if err != nil {
		return err
	}
	_, err = watchtools.UntilWithoutRetry(ctx, changes, func(event watch.Event) (bool, error) {
		changed, ok := event.Object.(*corev1.Pod)
		return ok && lab.ReadyCondition(changed).Reason == failover.Reason, nil
	})
	return err
}
