package harness

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// APIServer is one kube-apiserver. Kill or freeze only that of a private
// control plane.
type APIServer struct {
	*Process
	Address netip.AddrPort

	plane     *ControlPlane
	name      string
	flags     []string
	auditPath string
}

func (cp *ControlPlane) addAPIServer(etcd netip.Addr, flags []string) {
	address := cp.Sandbox.NewAddress()
	name := fmt.Sprintf("kube-apiserver-%d", len(cp.APIServers)+1)
	auditPath := filepath.Join(cp.Sandbox.Dir, name+".audit")
	cp.APIServers = append(cp.APIServers, &APIServer{
		Address:   netip.AddrPortFrom(address, apiServerPort),
		plane:     cp,
		name:      name,
		auditPath: auditPath,
		flags: slices.Concat(APIServerFlags(address.String(), etcdURL(etcd), cp.Sandbox.serviceRange()), []string{
			fmt.Sprintf("--secure-port=%d", apiServerPort),
			// Kubernetes refuses to list a loopback address as an endpoint.
			"--endpoint-reconciler-type=none",
			// Each of these would wait for a controller that does not run here.
			"--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
			"--audit-policy-file=audit-policy.yaml",
			"--audit-log-path=" + auditPath,
			"--audit-log-maxsize=10000",
			"--enable-priority-and-fairness=false",
			// Without this, open watches hold up a clean stop for a minute.
			"--shutdown-send-retry-after",
		}, flags),
	})
}

// MutatingPolicyVersion is the first Kubernetes with a MutatingAdmissionPolicy that dnsfloor uses.
const MutatingPolicyVersion = "1.34"

// MutatingPolicyFlags returns the flags that turn on MutatingAdmissionPolicy.
func MutatingPolicyFlags() []string {
	return []string{"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"}
}

// AddFlags takes effect at the next Start.
func (a *APIServer) AddFlags(flags ...string) { a.flags = append(a.flags, flags...) }

// URL returns where the server listens.
func (a *APIServer) URL() string { return "https://" + a.Address.String() }

// Start runs the server, again if it was stopped or killed, and waits until it is ready.
func (a *APIServer) Start(ctx context.Context) error {
	config := rest.CopyConfig(a.plane.Config)
	config.Host = a.URL()
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	process, err := a.plane.start(ctx, a.name, "kube-apiserver", a.flags)
	if err != nil {
		return err
	}
	a.Process = process
	if err := a.await(ctx, func(ctx context.Context) error {
		if err := client.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		return err
	}); err != nil {
		return err
	}
	version, err := client.ServerVersion()
	if want := a.plane.version; err == nil && want != "" && version.Major+"."+version.Minor != want {
		return fmt.Errorf("cannot test on Kubernetes %s: the API server is %s", want, version)
	}
	return err
}
