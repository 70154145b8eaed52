package harness

import (
	"context"
	"os"
	"path/filepath"
)

// StartPlayground starts the Kubernetes on which the tutorial is followed:
// three control-plane Nodes, and DNS of one replica that nothing manages.
func (s *Sandbox) StartPlayground(ctx context.Context) (*Site, error) {
	plane, err := s.StartControlPlane(ctx, WithPods())
	if err != nil {
		return nil, err
	}
	site, err := plane.WholeSite()
	if err != nil {
		return nil, err
	}
	for _, host := range []string{"ctl01", "ctl02", "ctl03"} {
		if err := site.AddNode(ctx, host, ControlPlaneNode); err != nil {
			return nil, err
		}
	}
	if err := site.AddDNS(ctx); err != nil {
		return nil, err
	}
	return site, site.AwaitSize(ctx, Settled(1))
}

// ShellEnv returns the variables under which a shell finds dnsfloor, kubectl and
// the site, and no daemon or cluster of the machine's own.
func (s *Site) ShellEnv(ctx context.Context) ([]string, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	kubectl, err := Tool(ctx, "kubectl")
	if err != nil {
		return nil, err
	}
	return []string{
		"PATH=" + filepath.Dir(binary) + ":" + filepath.Dir(kubectl) + ":" + os.Getenv("PATH"),
		"KUBECONFIG=" + s.Kubeconfig,
		"DNSFLOOR_STATE_DIR=" + filepath.Join(s.Sandbox.Dir, "state"),
	}, nil
}
