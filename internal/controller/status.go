package controller

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// statusTimeout is how long status waits for a connection that is only just starting.
const statusTimeout = 1500 * time.Millisecond

// Failover asks the observers whether failover is armed.
func (c *Controller) Failover(ctx context.Context) api.Failover {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	conn, _ := c.currentConnection(ctx)
	if conn == nil {
		return api.Failover{Reason: errNotConnected.Message}
	}
	_ = conn.mirror.Await(ctx) // What is still missing becomes a finding.
	armed, reason := conn.failover.State()
	return api.Failover{Armed: armed, Reason: reason}
}

// Status returns what this member knows of DNS. It asks nobody.
func (c *Controller) Status() api.Status {
	in, _ := c.Store.Intent()
	status := api.Status{
		Member: c.Peers.Name(), Version: in.Version, Managed: in.Sizing != nil, Follow: in.Settings().Follow,
		ControlNodes: in.ControlNodes(), Pods: []api.Pod{},
	}
	// The best that can be said without Kubernetes.
	result := in.Settings().Policy.Floor(policy.Counts{Control: status.ControlNodes})
	status.Floor, status.Reason = result.Floor, result.Reason()
	if in.Sizing != nil && (in.Sizing.Floor > status.Floor || !status.Follow) {
		status.Floor, status.Reason = in.Sizing.Floor, "set by the last deploy or resize"
	}

	if conn := c.connection.Load(); conn != nil {
		conn.observe(conn.heldIntent(), &status)
	} else {
		status.Findings = []finding.Finding{errNotConnected}
	}
	return status
}

func (conn *connection) observe(in intent.Intent, status *api.Status) {
	status.Target = new(conn.mirror.Target())
	trouble := conn.kubernetes.Err()
	err := conn.view(func(seen plan.Snapshot) {
		p := plan.Decide(in, seen, plan.Request{Now: conn.clock.Now()})
		if seen.Deployment != nil {
			status.Floor, status.Reason, status.ControlNodes = p.Floor, p.Reason, p.Counts.Control
		}
		if trouble == nil {
			status.Findings = slices.Concat(p.Findings, plan.Health(in, seen, p))
			describePods(seen, status)
		}
	})
	if trouble == nil {
		trouble = err
	}
	if trouble != nil {
		status.Findings = []finding.Finding{unreachable(trouble)}
		return
	}

	status.Findings = append(status.Findings, conn.account.findings()...)
	if failure := conn.writeFailure.Load(); failure != nil {
		status.Findings = append(status.Findings, writeFailed(*failure))
	}
	if _, hasRival, _ := conn.rival(in); status.Managed && !hasRival {
		if status.ActingMember = conn.elector.Holder(); status.ActingMember == "" {
			status.Findings = append(status.Findings, noActingMember(conn.elector.Err()))
		}
	}
}

func noActingMember(cause error) finding.Finding {
	if cause == nil {
		return finding.NoActingMember.New("no member holds the Lease, so none is holding the floor", "one should take it within 20 s")
	}
	return finding.NoActingMember.New("no member holds the Lease, so each only raises and repairs the floor, if it can: "+cause.Error(),
		`check the API server; if the account's rights are gone, run "dnsfloor connect"`)
}

func describePods(seen plan.Snapshot, status *api.Status) {
	status.Observed, status.Paused = seen.May(plan.WatchPods), seen.Paused()
	status.Replicas, status.Ready, status.SurvivesNodeLoss = seen.Replicas(), seen.Ready(), seen.SurvivesNodeLoss()
	if hpa := seen.HPA(); hpa != nil {
		status.HPA = hpa.Name
	}
	for _, pod := range seen.Pods {
		status.Pods = append(status.Pods, api.Pod{Name: pod.Name, Node: pod.Node, Ready: pod.Ready, Reason: pod.Reason})
	}
	slices.SortStableFunc(status.Pods, func(a, b api.Pod) int { return strings.Compare(a.Node, b.Node) })
}
