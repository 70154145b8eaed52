package main

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

//go:embed manifest.yaml
var manifest []byte

func (d *demo) play(ctx context.Context) error {
	scenes := []struct {
		title string
		play  func(context.Context) error
		floor int32
	}{
		{"A Kubernetes cluster of one machine", d.startKubernetes, 1},
		{"One control node needs one replica", d.startAlone, 1},
		{"Two more join, and resize makes it three", d.joinAndResize, 3},
		{"Two are retired, and it is one again while their dead Nodes linger", d.loseTwo, 1},
		{"They are back, and a manifest asks for a replica for every four Nodes", d.deployManifest, 5},
		{"An upgrade resets the HPA, and the daemons put it back", d.resetFloor, 5},
	}
	for i, scene := range scenes {
		d.heading(fmt.Sprintf("%d/%d  %s", i+1, len(scenes), scene.title))
		if err := scene.play(ctx); err != nil {
			return err
		}
		if err := d.confirm(ctx, scene.floor); err != nil {
			return err
		}
		d.pause(ctx)
	}
	d.heading("Where things stand")
	if err := d.dnsfloor(ctx, d.members[2], "status --check"); err != nil {
		return err
	}
	d.note("These pods and their answers are simulated. To see failover on real CoreDNS, run: make lab")
	return nil
}

func (d *demo) startKubernetes(ctx context.Context) error {
	d.note("Starting etcd, an API server, a controller manager and a scheduler on loopback.\nkwok stands in for the kubelets, so pods are scheduled and become ready but run nothing.")
	options := harness.WithPods()
	options.ControllerManagerFlags = []string{"--horizontal-pod-autoscaler-sync-period=1s"}
	plane, err := d.sandbox.StartControlPlane(ctx, options)
	if err != nil {
		return err
	}
	if d.site, err = plane.WholeSite(); err != nil {
		return err
	}
	if _, err := d.addMachine(ctx, "ctl01"); err != nil {
		return err
	}
	return d.site.AddDNS(ctx)
}

func (d *demo) startAlone(ctx context.Context) error {
	first := d.members[0]
	d.note("With --follow=false the floor moves only when asked to, so each step can be seen.")
	return d.dnsfloor(ctx, first,
		"cluster bootstrap --name ctl01 --address "+first.Address,
		"connect",
		"resize --follow=false")
}

func (d *demo) joinAndResize(ctx context.Context) error {
	for _, name := range []string{"ctl02", "ctl03"} {
		member, err := d.addMachine(ctx, name)
		if err != nil {
			return err
		}
		if err := d.join(ctx, member); err != nil {
			return err
		}
	}
	return d.dnsfloor(ctx, d.members[1], "cluster list", "resize")
}

func (d *demo) loseTwo(ctx context.Context) error {
	first := d.members[0]
	for _, member := range d.members[1:] {
		if err := d.site.SetNodeReady(ctx, member.Name, corev1.ConditionUnknown, time.Now()); err != nil {
			return err
		}
		if err := d.dnsfloor(ctx, member, "cluster remove "+member.Name); err != nil {
			return err
		}
	}
	if err := d.kubectl(ctx, "get", "nodes"); err != nil {
		return err
	}
	return d.dnsfloor(ctx, first, "resize")
}

func (d *demo) deployManifest(ctx context.Context) error {
	for _, member := range d.members[1:] {
		if err := d.site.SetNodeReady(ctx, member.Name, corev1.ConditionTrue, time.Now()); err != nil {
			return err
		}
		if err := d.join(ctx, member); err != nil {
			return err
		}
	}
	const computes = 17
	d.note(fmt.Sprintf("%d compute Nodes join Kubernetes. They run no daemon.", computes))
	for i := range computes {
		if err := d.site.AddNode(ctx, fmt.Sprintf("cmp%02d", i+1)); err != nil {
			return err
		}
	}
	if _, err := d.sandbox.WriteFile("dns.yaml", manifest); err != nil {
		return err
	}
	first := d.members[0]
	if err := d.show(ctx, first, "cat", "dns.yaml"); err != nil {
		return err
	}
	return d.dnsfloor(ctx, first, "deploy --manifest dns.yaml", "explain")
}

func (d *demo) resetFloor(ctx context.Context) error {
	return d.kubectl(ctx, "patch", "hpa", harness.HPAName, "--patch", `{"spec":{"minReplicas":1}}`)
}
