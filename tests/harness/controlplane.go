package harness

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// The ports are below the ephemeral range and unlike the usual ones, on which a
// developer's own cluster may be listening at every address.
const (
	etcdPort      = 22379
	etcdPeerPort  = 22380
	kubeletPort   = 20250
	apiServerPort = 26443
	daemonPort    = 27453
)

// Admins is the group that may do anything.
const Admins = "system:masters"

// The harness's own writes and those of the control plane's programs are made
// as this user, whom the audit log leaves out.
const harnessUser = "harness"

var (
	//go:embed audit-policy.yaml
	auditPolicy []byte
	//go:embed kwok-stages.yaml
	kwokStages []byte
)

// ControlPlaneOptions says what runs besides etcd and one API server.
type ControlPlaneOptions struct {
	// Controllers runs those of the controller manager that bear on DNS.
	Controllers bool
	// OnlyControllers runs these in their place. A second --controllers flag would add to the first.
	OnlyControllers []string
	Scheduler       bool
	// Kubelets has kwok start the pods that are bound to a Node.
	Kubelets        bool
	SecondAPIServer bool
	// Kubernetes is the version to run, whatever the variable KUBERNETES says.
	Kubernetes string
	// MutatingPolicies turns on MutatingAdmissionPolicy, and so implies MutatingPolicyVersion.
	MutatingPolicies bool
	// These come after the harness's own flags, and so override them.
	APIServerFlags, ControllerManagerFlags []string
}

// WithPods returns the options under which a Deployment gets ready pods.
func WithPods() ControlPlaneOptions {
	return ControlPlaneOptions{Controllers: true, Scheduler: true, Kubelets: true}
}

// ControlPlane is a Kubernetes with RBAC and an audit log.
type ControlPlane struct {
	Sandbox    *Sandbox
	APIServers []*APIServer
	// Config and Client may do anything, unthrottled and unaudited.
	Config *rest.Config
	Client kubernetes.Interface
	// Answers is nil without Kubelets.
	Answers *Answers

	authority  *Authority
	kubeconfig string
	// version is empty if any will do.
	version string
}

// StartControlPlane returns once the API is served. A sandbox holds at most one.
func (s *Sandbox) StartControlPlane(ctx context.Context, options ControlPlaneOptions) (*ControlPlane, error) {
	cp := &ControlPlane{Sandbox: s, version: cmp.Or(options.Kubernetes, os.Getenv("KUBERNETES"))}
	etcd := s.NewAddress()
	if options.MutatingPolicies {
		cp.version = MutatingPolicyVersion
		options.APIServerFlags = slices.Concat(MutatingPolicyFlags(), options.APIServerFlags)
	}
	cp.addAPIServer(etcd, options.APIServerFlags)
	if options.SecondAPIServer {
		cp.addAPIServer(etcd, options.APIServerFlags)
	}
	if err := cp.configure(); err != nil {
		return nil, fmt.Errorf("cannot configure the control plane: %w", err)
	}
	if _, err := cp.start(ctx, "etcd", "etcd", etcdFlags(etcd)); err != nil {
		return nil, err
	}
	for _, server := range cp.APIServers {
		if err := server.Start(ctx); err != nil {
			return nil, err
		}
	}
	for _, client := range []struct {
		wanted bool
		tool   string
		flags  []string
	}{
		{options.Controllers || options.OnlyControllers != nil, "kube-controller-manager", slices.Concat(controllerManagerFlags(options.OnlyControllers), options.ControllerManagerFlags)},
		{options.Scheduler, "kube-scheduler", SchedulerFlags()},
		{options.Kubelets, "kwok", kwokFlags(s.podsStart())},
	} {
		if !client.wanted {
			continue
		}
		if _, err := cp.start(ctx, client.tool, client.tool, append(client.flags, "--kubeconfig="+cp.kubeconfig)); err != nil {
			return nil, err
		}
	}
	if options.Kubelets {
		cp.startAnswers()
	}
	return cp, nil
}

// configure writes the files that the programs' flags name.
func (cp *ControlPlane) configure() (err error) {
	var addresses []net.IP
	for _, server := range cp.APIServers {
		addresses = append(addresses, server.Address.Addr().AsSlice())
	}
	if cp.authority, err = cp.Sandbox.NewAuthority(addresses...); err != nil {
		return err
	}
	for name, data := range map[string][]byte{
		"audit-policy.yaml": auditPolicy,
		"kwok-stages.yaml":  kwokStages,
	} {
		if _, err := cp.Sandbox.WriteFile(name, data); err != nil {
			return err
		}
	}

	if cp.kubeconfig, err = cp.KubeconfigFor(harnessUser, Admins); err != nil {
		return err
	}
	if cp.Config, err = clientcmd.BuildConfigFromFlags("", cp.kubeconfig); err != nil {
		return err
	}
	cp.Config.QPS = -1
	cp.Client, err = kubernetes.NewForConfig(cp.Config)
	return err
}

// KubeconfigFor writes a kubeconfig for the first API server, and returns its
// path. Outside the group Admins, a user has only the rights that RBAC grants.
func (cp *ControlPlane) KubeconfigFor(user string, groups ...string) (string, error) {
	return cp.authority.Kubeconfig(cp.APIServers[0].URL(), user, groups...)
}

func (cp *ControlPlane) start(ctx context.Context, name, tool string, flags []string) (*Process, error) {
	path, err := toolOf(ctx, cp.version, tool)
	if err != nil {
		return nil, err
	}
	// These programs live for minutes, so memory is cheaper than collecting it.
	env := []string{"GOGC=400", "GOMEMLIMIT=3GiB"}
	return cp.Sandbox.Start(name, env, append([]string{path}, flags...)...)
}

func etcdURL(address netip.Addr) string {
	return "http://" + netip.AddrPortFrom(address, etcdPort).String()
}

func etcdFlags(address netip.Addr) []string {
	peer := "http://" + netip.AddrPortFrom(address, etcdPeerPort).String()
	return append(EtcdFlags("etcd", etcdURL(address), peer), "--initial-cluster=default="+peer, "--unsafe-no-fsync")
}

func controllerManagerFlags(controllers []string) []string {
	if controllers == nil {
		controllers = []string{"deployment", "replicaset", "horizontalpodautoscaling", "disruption", "garbagecollector", "serviceaccount-token"}
	}
	return append(ControllerManagerFlags(),
		"--controllers="+strings.Join(controllers, ","),
		"--horizontal-pod-autoscaler-sync-period=5s",
		"--kube-api-qps=200",
		"--kube-api-burst=400",
		"--leader-elect=false",
	)
}

// kwokFlags has pods get the addresses after last. kwok counts them in a reserved range, so it takes none back
// for another pod: the process that stands for a pod may still be listening when the pod is gone.
func kwokFlags(last netip.Addr) []string {
	reserved := last.As4()
	reserved[0] = 240
	return []string{
		"--config=kwok-stages.yaml",
		"--manage-all-nodes",
		"--node-lease-duration-seconds=0",
		"--node-ip=127.0.0.1",
		"--cidr=" + netip.AddrFrom4(reserved).String() + "/17",
	}
}
