package charm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// daemonStatus is what the charm reads of "dnsfloor waitready" and "dnsfloor status". The
// snap is refreshed apart from the charm, so this relies on the JSON and shares no type.
type daemonStatus struct {
	Member     string      `json:"member"`
	Connection *connection `json:"-"`
	Members    []member    `json:"members"`
	Quorum     bool        `json:"quorum"`
	Observed   bool        `json:"observed"`
	Managed    bool        `json:"managed"`
	Paused     bool        `json:"paused"`
	Floor      int         `json:"floor"`
	Reason     string      `json:"reason"`
	Replicas   int         `json:"replicas"`
	Ready      int         `json:"ready"`
	Control    int         `json:"control_nodes"`
	Findings   []f         `json:"findings"`
}

type connection struct {
	Target struct{ Namespace, Deployment string } `json:"target"`
}

type member struct {
	Name string `json:"name"`
}

type f struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
	Remedy   string `json:"remedy"`
}

func askDaemon(ctx context.Context) (*daemonStatus, error) {
	// The snap may have been installed, refreshed or restarted a moment ago.
	server, err := query[struct {
		Member     string
		Connection *connection
	}](ctx, "waitready", "--timeout=30s")
	if err != nil {
		return nil, err
	}
	if server.Member == "" {
		return &daemonStatus{}, nil
	}
	status, err := query[daemonStatus](ctx, "status")
	if err != nil {
		return nil, err
	}
	status.Connection = server.Connection
	return &status, nil
}

func storedManifest(ctx context.Context) (manifest.Manifest, error) {
	text, err := dnsfloor(ctx, "", "manifest", "show")
	if err != nil {
		return manifest.Manifest{}, err
	}
	stored, err := manifest.Parse(strings.NewReader(text))
	if err != nil {
		return stored, fmt.Errorf("cannot read the stored manifest: %w; refresh the charm to match the snap", err)
	}
	return stored, nil
}

func (s *daemonStatus) hasMember(name string) bool { return slices.Contains(s.Members, member{name}) }

// isConnectedTo reports whether the daemon has a credential for the Deployment that a manifest means.
func (s *daemonStatus) isConnectedTo(dns manifest.DNS) bool {
	if s.Connection == nil {
		return false
	}
	target := s.Connection.Target
	return target.Namespace == dns.Namespace && target.Deployment == cmp.Or(dns.Deployment, target.Deployment)
}
