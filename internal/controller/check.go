package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/health"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// Check asks every pod, and the Service, now. It changes nothing, and goes by the last known pods if Kubernetes is down.
func (c *Controller) Check(ctx context.Context, asked api.CheckRequest) (api.Check, error) {
	if err := health.ValidNames(asked.Names); err != nil {
		return api.Check{}, InvalidError{err}
	}
	conn, err := c.syncedConnection(ctx)
	if err != nil {
		return api.Check{}, err
	}
	j := conn.health.Check(ctx)
	check := api.Check{Target: conn.mirror.Target(), Domain: j.Domain, Upstream: j.Upstream, Observers: j.Observers}
	var services []kube.DNSService
	err = conn.view(func(seen plan.Snapshot) {
		check.Pods = judgedPods(seen, j)
		check.Findings, _ = conn.answerFindings(seen, j)
		check.Findings = append(check.Findings, plan.PodTrouble(seen, c.Clock.Now())...)
		if seen.Deployment != nil {
			services, _ = conn.services.For(seen.Deployment.Spec.Template.Labels)
		}
	})
	if err != nil {
		return api.Check{}, unreachable(err)
	}
	conn.checkServices(ctx, &check, j, services)
	checkNames(ctx, &check, j, asked.Names)

	check.Fault = check.Fault || slices.ContainsFunc(j.Results, func(r health.Result) bool { return r.Verdict.Bad() }) ||
		slices.ContainsFunc(check.Findings, func(f finding.Finding) bool { return f.Severity == finding.Critical })
	if err := conn.kubernetes.Err(); err != nil {
		check.Findings = append(check.Findings, unreachable(err))
	}
	check.Findings = finding.Sorted(check.Findings)
	return check, nil
}

// checkServices asks through each Service. Only a Node routes a Service's address, so silence elsewhere proves nothing.
func (conn *connection) checkServices(ctx context.Context, check *api.Check, j health.Judgement, services []kube.DNSService) {
	view := conn.healthView()
	node, onNode := view.NodeOf[view.Self]
	podsOK := len(j.Results) > 0 && !slices.ContainsFunc(j.Results, func(r health.Result) bool { return r.Verdict != health.OK && !r.Quarantined })
	for _, service := range services {
		found := health.LookUp(ctx, []string{service.Address.String()}, []string{health.APIServerName(j.Domain)}, j.Domain)[0][0]
		s := api.Service{Name: service.Name, Address: service.Address.String(), Verdict: api.VerdictOK, LatencyMS: milliseconds(found.Latency)}
		switch {
		case found.Blocked:
			s.Verdict, s.Detail, s.LatencyMS = api.VerdictUnverified, "has an acl that blocks "+view.Self, 0
		case found.Replied && j.Domain == "":
			s.Verdict, s.Detail = api.VerdictUnverified, "answers, but the cluster domain was not found"
		case found.Replied && found.Failure != "":
			s.Verdict, s.Detail = string(health.Failing), "gives "+found.Failure+" for "+found.Name
		case found.Replied:
		case onNode && podsOK:
			s.Verdict, s.Detail = string(health.Silent), "does not answer "+view.Self
		default:
			s.Verdict, s.Detail = api.VerdictUnverified, "does not answer "+view.Self
		}
		if check.Services = append(check.Services, s); podsOK && health.Verdict(s.Verdict).Bad() {
			check.Findings = append(check.Findings, finding.DNSFailing.New(
				fmt.Sprintf("Service %s/%s %s, though every pod is ok", check.Target.Namespace, s.Name, s.Detail),
				"the Service is at fault; look at its ports, and at kube-proxy, or what stands in for it, on "+cmp.Or(node, view.Self)))
		}
	}
}

// checkNames looks up the operator's names. A server that this member cannot reach at all has its verdict, and is no fault of a name.
func checkNames(ctx context.Context, check *api.Check, j health.Judgement, names []string) {
	var from, servers []string
	for _, r := range j.Results {
		if r.Verdict != health.Silent && r.Verdict != health.Unverified {
			from, servers = append(from, "pod/"+r.Name), append(servers, r.Address)
		}
	}
	for _, s := range check.Services {
		if s.LatencyMS > 0 {
			from, servers = append(from, "service/"+s.Name), append(servers, s.Address)
		}
	}
	for i, row := range health.LookUp(ctx, servers, names, j.Domain) {
		name := api.Name{Name: strings.ToLower(names[i])}
		for k, found := range row {
			name.Answers = append(name.Answers, api.Answer{From: from[k], Addresses: found.Addresses, Failure: found.Failure, LatencyMS: milliseconds(found.Latency)})
			check.Fault = check.Fault || found.Failure != ""
		}
		check.Names = append(check.Names, name)
	}
}
