package lab

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const controllerManager = "kube-controller-manager"

// Plane is one control plane. Its timings are the defaults of Kubernetes, unless the options name a lease.
type Plane struct {
	APIServer, Controllers *harness.Process

	lab      *Lab
	name, ip string
	// node is nil for a control plane beside the nodes.
	node       *Node
	kubeconfig string
	client     kubernetes.Interface
}

func (l *Lab) startPlanes(ctx context.Context) error {
	err := each(ctx, l.Planes, func(p *Plane, ctx context.Context) error {
		if err := p.startEtcd(); err != nil {
			return err
		}
		return p.StartAPIServer(ctx)
	})
	if err != nil {
		return err
	}
	// There is one scheduler, on the control plane that is never cut.
	last := l.Planes[len(l.Planes)-1]
	if _, err := last.start("kube-scheduler", harness.SchedulerFlags(), "--kubeconfig="+last.kubeconfig); err != nil {
		return err
	}
	if !l.options.Stacked {
		return last.startControllers()
	}
	return l.Planes[0].Lead(ctx)
}

func (p *Plane) start(program string, common []string, flags ...string) (*harness.Process, error) {
	argv := slices.Concat([]string{program}, common, flags)
	if p.node == nil {
		return p.lab.Sandbox.Start(program, nil, argv...)
	}
	// With a host name of its own, a Lease tells which node holds it.
	named := []string{"unshare", "--uts", "sh", "-c", `hostname "$0" && exec "$@"`, p.name}
	return p.node.startAs(program, append(named, argv...)...)
}

func (p *Plane) etcdURL() string { return "http://" + p.ip + ":2379" }

func (p *Plane) startEtcd() error {
	peerURL := func(p *Plane) string { return "http://" + p.ip + ":2380" }
	var peers []string
	for _, peer := range p.lab.Planes {
		peers = append(peers, peer.name+"="+peerURL(peer))
	}
	_, err := p.start("etcd", harness.EtcdFlags("etcd-"+p.name, p.etcdURL(), peerURL(p)),
		"--name="+p.name,
		"--initial-cluster="+strings.Join(peers, ","),
	)
	return err
}

// StartAPIServer runs the API server, again if it was killed, and waits until it is ready.
func (p *Plane) StartAPIServer(ctx context.Context) (err error) {
	p.APIServer, err = p.start("kube-apiserver", harness.APIServerFlags(p.ip, p.etcdURL(), serviceRange),
		"--kubelet-preferred-address-types=InternalIP",
	)
	if err != nil {
		return err
	}
	return harness.Until(ctx, func(ctx context.Context) error {
		return p.client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func (p *Plane) startControllers() (err error) {
	flags := []string{
		"--kubeconfig=" + p.kubeconfig,
		"--flex-volume-plugin-dir=/run/volume-plugins",
		fmt.Sprint("--leader-elect=", p.lab.options.Stacked),
	}
	if lease := p.lab.options.Lease; lease > 0 {
		flags = append(flags, fmt.Sprint("--leader-elect-lease-duration=", lease), fmt.Sprint("--leader-elect-renew-deadline=", lease/2))
	}
	p.Controllers, err = p.start(controllerManager, harness.ControllerManagerFlags(), flags...)
	return err
}
