package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/count"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/plan/policy"
	"github.com/dnsfloor/dnsfloor/internal/probe"
	"github.com/dnsfloor/dnsfloor/internal/probe/health"
)

// statusTimeout is how long status waits for a connection that is only just starting.
const statusTimeout = 1500 * time.Millisecond

// syncedConnection returns the connection, after a short wait for its view of Kubernetes.
func (c *Controller) syncedConnection(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	conn, err := c.currentConnection(ctx)
	if err == nil {
		_ = conn.mirror.Await(ctx) // What is still missing becomes a finding.
	}
	return conn, err
}

// Status returns the state of DNS. It asks the members, which takes a second if one of them is down.
func (c *Controller) Status(ctx context.Context) api.Status {
	failover, j := api.Failover{Reason: errNotConnected.Message}, health.Judgement{}
	if conn, err := c.syncedConnection(ctx); err == nil {
		var reports probe.Reports
		j, reports = conn.health.Judge(ctx)
		failover = conn.failoverState(ctx, reports)
	}
	return c.status(j, failover)
}

// OwnStatus returns what this member knows without asking anyone, which leaves out the verdicts and failover.
func (c *Controller) OwnStatus() api.Status { return c.status(health.Judgement{}, api.Failover{}) }

func (c *Controller) status(j health.Judgement, failover api.Failover) api.Status {
	in, _ := c.Store.Intent()
	status := api.Status{
		Member: c.Peers.Name(), Version: in.Version, Managed: in.Sizing != nil, Follow: in.Settings().Follow,
		ControlNodes: in.ControlNodes(), Pods: []api.Pod{}, Services: []api.Service{}, Failover: failover,
	}
	// The best that can be said without Kubernetes.
	result := in.Settings().Policy.Floor(policy.Counts{Control: status.ControlNodes})
	status.Floor, status.Reason = result.Floor, result.Reason
	if in.Sizing != nil && (in.Sizing.Floor > status.Floor || !status.Follow) {
		status.Floor, status.Reason = in.Sizing.Floor, "set by the last deploy or resize"
	}

	if status.Unsized = !bool(in.Settings().Sizing); status.Unsized {
		status.Floor, status.Reason = 0, plan.UnsizedReason
	}

	if conn := c.connection.Load(); conn != nil {
		conn.observe(conn.heldIntent(), j, &status)
	} else {
		status.Findings = []finding.Finding{errNotConnected}
	}
	return status
}

func (conn *connection) observe(in intent.Intent, j health.Judgement, status *api.Status) {
	status.Target = new(conn.mirror.Target())
	trouble, members := conn.kubernetes.Err(), conn.peers.Members()
	err := conn.view(func(seen plan.Snapshot) {
		p := plan.Decide(in, seen, plan.Request{Now: time.Now(), Answers: answersOf(j), CorefileRejected: j.Counters.Rejected})
		if seen.Deployment != nil {
			status.Floor, status.Reason, status.ControlNodes = p.Floor, p.Reason, p.Counts.Control
		}
		status.Findings, status.ServiceFault = conn.answerFindings(seen, j)
		if trouble == nil {
			describePods(seen, j, status)
			status.Findings = slices.Concat(status.Findings, p.Findings, plan.Health(in, seen, p, time.Now()))
			if !status.Failover.Armed && !j.Waiting && status.SurvivesNodeLoss && plan.FailoverOff(in, seen) == "" {
				status.Findings = append(status.Findings, finding.FailoverUnarmed.New("failover is not armed: "+status.Failover.Reason))
			}
		}
		if status.SurvivesNodeLoss && plan.FailoverOff(in, seen) == "" {
			status.Findings = append(status.Findings, unmatchedObservers(members, seen)...)
		}
		if seen.Paused() {
			status.Failover = api.Failover{Reason: "dnsfloor is paused"}
		}
	})
	if trouble = cmp.Or(trouble, err); trouble != nil {
		status.Findings = append([]finding.Finding{unreachable(trouble)}, status.Findings...)
		return
	}

	status.Findings = append(status.Findings, *conn.accountFindings.Load()...)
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
		return finding.NoActingMember.New("no member holds the Lease, so none is holding the floor").Advise("one should take it within 20 s")
	}
	return finding.NoActingMember.New("no member holds the Lease, so each only raises and repairs the floor, if it can: " + cause.Error())
}

func describePods(seen plan.Snapshot, j health.Judgement, status *api.Status) {
	status.Observed, status.Paused = seen.May(plan.WatchPods), seen.Paused()
	status.Replicas, status.Ready, status.SurvivesNodeLoss = seen.Replicas(), seen.Ready(), seen.SurvivesNodeLoss()
	if hpa := seen.HPA(); hpa != nil {
		status.HPA = hpa.Name
	}
	status.Pods, status.Services, status.Nodes, status.Waiting = judgedPods(seen, j), judgedServices(j), seen.Nodes.Len(), j.Waiting
	status.Serving = count.If(status.Pods, func(pod api.Pod) bool { return pod.Ready && pod.Verdict == api.VerdictOK })
}
