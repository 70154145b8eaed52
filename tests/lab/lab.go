package lab

import (
	"context"
	"embed"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

//go:embed config
var config embed.FS

// Lab is a running cluster. It lasts as long as the process.
type Lab struct {
	Sandbox *harness.Sandbox
	Nodes   []*Node
	// Client and Kubeconfig may do anything, through the last control plane.
	Client     kubernetes.Interface
	Kubeconfig string
	// Planes holds one control plane, or one for each of the first three nodes.
	Planes []*Plane

	options Options
	// balancerKubeconfig leads to whichever control plane Balance last named.
	balancerKubeconfig string
	// unpacked is where scripts/lab.sh put the container runtime.
	unpacked string
}

// Start brings up Kubernetes with Ready nodes, and no DNS yet. A process can do so once.
func Start(ctx context.Context, options Options) (*Lab, error) {
	options, err := options.complete()
	if err != nil {
		return nil, err
	}
	l := &Lab{options: options, unpacked: filepath.Join(os.Getenv("DNSFLOOR_CACHE"), "lab")}
	if _, err := os.Stat(l.unpacked); err != nil {
		return nil, fmt.Errorf("cannot find the container runtime: %w; start the lab through make", err)
	}
	if err := shieldHost(ctx); err != nil {
		return nil, err
	}
	if l.Sandbox, err = harness.NewSandbox(); err != nil {
		return nil, err
	}
	for i := 1; i <= options.Nodes; i++ {
		l.Nodes = append(l.Nodes, &Node{
			lab: l, Name: fmt.Sprint("node", i), IP: fmt.Sprint("10.99.0.1", i), PodRange: fmt.Sprintf("10.244.%d.0/24", i),
		})
	}
	for i, zone := range options.Zones {
		l.Nodes[i].Zone = zone
	}
	for _, step := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"Wiring the nodes to a switch with no route out", l.wire},
		{"Starting the upstream DNS server", startUpstream},
		{"Issuing certificates", l.issueCredentials},
		{"Starting the control plane", l.startPlanes},
		{"Starting containerd, kubelet and kube-proxy on each node", l.startNodes},
	} {
		l.say(step.name)
		if err := step.run(ctx); err != nil {
			return nil, l.Explain(err)
		}
	}
	return l, nil
}

// Explain adds the end of every log to an error, since the logs go with the lab.
func (l *Lab) Explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\n%s", err, l.Sandbox.Logs(5))
}

// SaveLogs copies every log to a folder that outlives the lab.
func (l *Lab) SaveLogs(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	logs, _ := filepath.Glob(filepath.Join(l.Sandbox.Dir, "*.log")) // The pattern is well formed.
	return l.exec(ctx, "cp", harness.Command{Args: append(logs, dir)})
}

func (l *Lab) say(step string) { fmt.Fprintln(l.options.Progress, "==>", step) }

// issueCredentials gives each control plane a kubeconfig, and each node its own control plane or else the last.
func (l *Lab) issueCredentials(context.Context) error {
	addresses := []net.IP{net.ParseIP(apiServiceIP), net.ParseIP(hubIP), net.ParseIP(balancerIP)}
	if !l.options.Stacked {
		l.Planes = []*Plane{{lab: l, name: "hub", ip: hubIP}}
	}
	for i, n := range l.Nodes {
		if l.options.Stacked && i < controlNodes {
			l.Planes = append(l.Planes, &Plane{lab: l, name: n.Name, ip: n.IP, node: n})
		}
		n.plane = l.Planes[len(l.Planes)-1]
		addresses = append(addresses, net.ParseIP(n.IP))
	}
	authority, err := l.Sandbox.NewAuthority(addresses...)
	if err != nil {
		return err
	}
	for _, p := range l.Planes {
		if p.kubeconfig, err = authority.Kubeconfig("https://"+p.ip+":6443", "admin-"+p.name, harness.Admins); err != nil {
			return err
		}
		rest, err := clientcmd.BuildConfigFromFlags("", p.kubeconfig)
		if err != nil {
			return err
		}
		rest.QPS = -1
		if p.client, err = kubernetes.NewForConfig(rest); err != nil {
			return err
		}
		l.Kubeconfig, l.Client = p.kubeconfig, p.client
	}
	l.balancerKubeconfig, err = authority.Kubeconfig("https://"+balancerIP+":6443", "admin-balanced", harness.Admins)
	return err
}

// Kubectl runs kubectl with this input, and fails unless it succeeds.
func (l *Lab) Kubectl(ctx context.Context, stdin string, args ...string) error {
	return l.exec(ctx, "kubectl", harness.Command{Args: args, Stdin: stdin, Env: []string{"KUBECONFIG=" + l.Kubeconfig}})
}

func (l *Lab) exec(ctx context.Context, program string, c harness.Command) error {
	result, err := l.Sandbox.Exec(ctx, program, c)
	if err != nil {
		return err
	}
	return result.Err()
}

// render fills in a template from the config folder.
func render(name string, data any) (string, error) {
	t, err := template.ParseFS(config, "config/"+name)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = t.Execute(&text, data)
	return text.String(), err
}

// each calls f on all items at once.
func each[T any](ctx context.Context, items []T, f func(T, context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, item := range items {
		group.Go(func() error { return f(item, ctx) })
	}
	return group.Wait()
}
