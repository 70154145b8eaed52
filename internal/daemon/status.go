package daemon

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// statusPatience is how long status waits for a session that is only just starting.
const statusPatience = 1500 * time.Millisecond

func (d *daemon) showStatus(r *http.Request, _ nothing) (api.Status, error) {
	return d.status(r.Context())
}

// status asks every source at once, and none for long, so that it answers whatever is frozen.
func (d *daemon) status(ctx context.Context) (api.Status, error) {
	if _, member := d.cluster.Self(); !member {
		return api.Status{}, cluster.ErrNotMember
	}
	var (
		asking   sync.WaitGroup
		health   []cluster.Health
		quorum   bool
		failover = api.Failover{Reason: errNotConnected.Message}
	)
	asking.Go(func() { health, quorum = d.cluster.Health(ctx) })
	asking.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, statusPatience)
		defer cancel()
		if s, _ := d.currentSession(ctx); s != nil {
			_ = s.mirror.Await(ctx) // What is still missing becomes a finding.
			failover.Armed, failover.Reason = s.failover.State()
		}
	})
	asking.Wait()

	status := d.localStatus()
	status.Members, status.Quorum, status.Failover = membersOf(health), quorum, failover
	status.Findings = listed(append(status.Findings, memberFindings(status)...))
	return status, nil
}

// localStatus is the part of the status that needs no network.
func (d *daemon) localStatus() api.Status {
	in, _ := d.cluster.Intent()
	self, _ := d.cluster.Self()
	status := api.Status{
		Member: self.Name, Version: in.Version, Managed: in.Sizing != nil, Follow: in.Settings().Follow,
		ControlNodes: in.ControlNodes(), Pods: []api.Pod{},
	}
	// The best that can be said without Kubernetes.
	result := in.Settings().Policy.Floor(policy.Counts{Control: status.ControlNodes})
	status.Floor, status.Reason = result.Floor, result.Reason()
	if in.Sizing != nil && (in.Sizing.Floor > status.Floor || !status.Follow) {
		status.Floor, status.Reason = in.Sizing.Floor, "set by the last deploy or resize"
	}

	if s := d.session.Load(); s != nil {
		s.observe(in, &status)
	} else {
		status.Findings = []plan.Finding{errNotConnected}
	}
	if err := d.cluster.Trouble(); err != nil {
		status.Findings = append(status.Findings, plan.MemberTrouble.Finding(err.Error(), "mend that on "+self.Name+", and restart its daemon"))
	}
	status.AtRisk = slices.ContainsFunc(status.Findings, func(f plan.Finding) bool { return f.Severity == plan.Critical })
	return status
}

func (s *session) observe(in plan.Intent, status *api.Status) {
	status.Target = new(s.mirror.Target())
	trouble := s.trouble()
	err := s.mirror.View(func(seen plan.Observation) {
		p := plan.Decide(in, seen, plan.Occasion{Now: time.Now()})
		if seen.Deployment != nil {
			status.Floor, status.Reason, status.ControlNodes = p.Floor, p.Reason, p.Counts.Control
		}
		if trouble == nil {
			status.Findings = slices.Concat(p.Findings, plan.Health(seen, p))
			describePods(seen, status)
		}
	})
	if trouble == nil {
		trouble = err
	}
	if trouble != nil {
		status.Findings = []plan.Finding{unreachable(trouble)}
		return
	}

	if failure := s.writeFailure.Load(); failure != nil {
		status.Findings = append(status.Findings, plan.WriteFailed.Finding((*failure).Error(),
			`dnsfloor keeps trying; if its rights are gone, run "dnsfloor connect"`))
	}
	if status.Managed {
		if status.ActingMember = s.elector.Holder(); status.ActingMember == "" {
			status.Findings = append(status.Findings, plan.NoActingMember.Finding("no member holds the Lease, so none is holding the floor",
				"one should take it within 20 s; if none does, read the members' logs"))
		}
	}
}

func describePods(seen plan.Observation, status *api.Status) {
	status.Observed, status.Paused = true, seen.Paused()
	status.Replicas, status.Ready, status.SurvivesNodeLoss = seen.Replicas(), seen.Ready(), seen.SurvivesNodeLoss()
	if hpa := seen.HPA(); hpa != nil {
		status.HPA = hpa.Name
	}
	for _, pod := range seen.Pods {
		status.Pods = append(status.Pods, api.Pod{Name: pod.Name, Node: pod.Node, Ready: pod.Ready, Reason: pod.Reason})
	}
	slices.SortStableFunc(status.Pods, func(a, b api.Pod) int { return strings.Compare(a.Node, b.Node) })
}

func memberFindings(status api.Status) []plan.Finding {
	var findings []plan.Finding
	if !status.Quorum {
		findings = append(findings, plan.NoQuorum.Finding("the database has no quorum: the floor is held, but the record cannot change",
			`bring the members back or, if they are lost, run "dnsfloor cluster recover"`))
	}
	for _, member := range status.Members {
		if member.Status == api.Online {
			continue
		}
		remedy := "start its daemon"
		if status.Quorum {
			remedy += fmt.Sprintf(` or, if it is lost, run "dnsfloor cluster remove %s --force"`, member.Name)
		}
		findings = append(findings, plan.MemberUnreachable.Finding(fmt.Sprintf("member %s does not answer at %s", member.Name, member.Address), remedy))
	}
	return findings
}
