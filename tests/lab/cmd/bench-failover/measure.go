package main

import (
	"context"
	"fmt"
	"os"
	"strings"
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

// contender is one DNS under measurement.
type contender struct {
	name    string
	dns     lab.DNS
	doomed  *corev1.Pod
	traffic *lab.Traffic
}

func (s scenario) measure(ctx context.Context) (measurement, error) {
	s.Options.Progress = os.Stderr
	l, err := lab.Start(ctx, s.Options)
	if err != nil {
		return measurement{}, err
	}
	contenders, err := s.prepare(ctx, l)
	if err != nil {
		return measurement{}, l.Explain(err)
	}
	m, err := cut(ctx, l, l.Nodes[s.Victim], contenders)
	return m, l.Explain(err)
}

// prepare returns once every DNS serves and the victim has the part that the scenario gives it. dnsfloor's DNS comes last.
func (s scenario) prepare(ctx context.Context, l *lab.Lab) ([]*contender, error) {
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
	contenders = append(contenders, &contender{name: withDNSFloor, dns: lab.ClusterDNS()})
	err := l.Deploy(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range contenders {
		hosts := l.Nodes
		if c.dns.On != nil {
			hosts = []*lab.Node{c.dns.On}
		}
		if err := l.AwaitServing(ctx, c.dns, hosts...); err != nil {
			return nil, err
		}
		if c.doomed, err = l.PodOn(ctx, c.dns, victim); err != nil {
			return nil, err
		}
	}
	return contenders, s.checkParts(ctx, l)
}

// checkParts fails if a busy start has moved a lead, which would make the case an easier one.
func (s scenario) checkParts(ctx context.Context, l *lab.Lab) error {
	if err := harness.Until(ctx, l.Planes[s.Options.Leader].LeadEtcd); err != nil {
		return err
	}
	for _, n := range l.Nodes {
		log, err := n.Member.Log()
		if err != nil {
			return err
		}
		if strings.Contains(log, "moved to another API server") {
			return fmt.Errorf("the member on %s no longer uses the first API server", n.Name)
		}
	}
	victim := l.Nodes[s.Victim]
	database, lease, err := victim.Leads(ctx)
	if want := s.Victim == 0; err == nil && (database != want || lease != want) {
		err = fmt.Errorf("the lead has moved: %s leads dqlite: %t, holds the Lease: %t", victim.Name, database, lease)
	}
	return err
}

func cut(ctx context.Context, l *lab.Lab, victim *lab.Node, contenders []*contender) (m measurement, err error) {
	for _, c := range contenders {
		c.traffic = l.SendQueries(ctx, c.dns)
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

	end := time.Now()
	for _, c := range contenders {
		queries, err := c.traffic.Stop()
		if err != nil {
			return m, err
		}
		s := series{Name: c.name}
		for _, q := range queries {
			if q.Sent.After(end) {
				break
			}
			s.Sent = append(s.Sent, q.Sent.Sub(cutAt))
			if q.Err != nil {
				s.Lost = append(s.Lost, q.Sent.Sub(cutAt))
			}
		}
		m.Series = append(m.Series, s)
	}
	m.Load = harness.LoadAverage()
	return m, nil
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
