package daemon

import (
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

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

	status.Findings = append(status.Findings, s.account.findings()...)
	if failure := s.writeFailure.Load(); failure != nil {
		status.Findings = append(status.Findings, writeFailed(*failure))
	}
	if _, hasRival, _ := s.rival(in); status.Managed && !hasRival {
		if status.ActingMember = s.elector.Holder(); status.ActingMember == "" {
			status.Findings = append(status.Findings, noActingMember(s.elector.Err()))
		}
	}
}

func noActingMember(cause error) plan.Finding {
	if cause == nil {
		return plan.NoActingMember.Finding("no member holds the Lease, so none is holding the floor", "one should take it within 20 s")
	}
	return plan.NoActingMember.Finding("no member holds the Lease, so each only raises and repairs the floor, if it can: "+cause.Error(),
		`check the API server; if the account's rights are gone, run "dnsfloor connect"`)
}

func describePods(seen plan.Observation, status *api.Status) {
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
