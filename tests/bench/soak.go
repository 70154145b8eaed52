package main

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const (
	soakNodes = 100
	soakLaps  = 5
	// churnEvery events, a Node with a new name comes or goes.
	churnEvery = 10
)

// soak sends a member events without end, and compares it after the first lap with after the last.
func soak(ctx context.Context, sandbox *harness.Sandbox, events int, verdict *targets) error {
	m, site, err := startSoak(ctx, sandbox)
	if err != nil {
		return err
	}
	var rows [][]string
	var laps [][3]int
	for lap := range soakLaps {
		first, end := lap*events/soakLaps, (lap+1)*events/soakLaps
		progress("soak: events up to %d", end)
		if err := inParallel(ctx, first, end, func(ctx context.Context, i int) error { return soakEvent(ctx, site, i) }); err != nil {
			return err
		}
		used, err := usageOf(m.Process)
		if err != nil {
			return err
		}
		goroutines, err := m.Metric(ctx, "go_goroutines")
		if err != nil {
			return err
		}
		plans, err := m.Metric(ctx, "dnsfloor_plans_total")
		if err != nil {
			return err
		}
		laps = append(laps, [3]int{used.resident, goroutines, used.descriptors})
		rows = append(rows, []string{fmt.Sprint(end), fmt.Sprint(plans), mebibytes(used.resident), fmt.Sprint(goroutines), fmt.Sprint(used.descriptors)})
	}
	printTable([]string{"events", "plans", "memory", "goroutines", "descriptors"}, rows...)
	for i, name := range []string{"memory", "goroutines", "descriptors"} {
		verdict.atMost("growth of "+name+" in the soak", ratio(laps[soakLaps-1][i], laps[0][i]), 1.1)
	}
	return nil
}

func startSoak(ctx context.Context, sandbox *harness.Sandbox) (member, *harness.Site, error) {
	plane, err := sandbox.StartControlPlane(ctx, harness.ControlPlaneOptions{Controllers: true})
	if err != nil {
		return member{}, nil, err
	}
	site, err := plane.WholeSite()
	if err != nil {
		return member{}, nil, err
	}
	if err := inParallel(ctx, 0, soakNodes, func(ctx context.Context, i int) error { return site.AddNode(ctx, nodeName(i)) }); err != nil {
		return member{}, nil, err
	}
	if err := site.AddDNS(ctx); err != nil {
		return member{}, nil, err
	}
	members, err := startMembers(ctx, sandbox, "ctl01")
	if err != nil {
		return member{}, nil, err
	}
	return members[0], site, members[0].deploy(ctx, site, "{}", "--no-wait")
}

// soakEvent makes the i-th event. One in churnEvery makes two, and the next none.
func soakEvent(ctx context.Context, site *harness.Site, i int) error {
	switch i % churnEvery {
	case 0:
		name := fmt.Sprint("passing-", i)
		if err := site.AddNode(ctx, name); err != nil {
			return err
		}
		return site.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	case 1:
		return nil
	default:
		return relabel(ctx, site, i%soakNodes, i)
	}
}
