package plan

import (
	"fmt"
	"slices"
)

// Health returns the findings about how DNS runs now, where a Plan's are about what to do.
func Health(seen Observation, p Plan) []Finding {
	if seen.Deployment == nil {
		return nil
	}
	var findings []Finding
	if held := min(seen.Held(), seen.Replicas()); held < p.Floor && p.Intent.Sizing != nil && !p.StandsBy() {
		findings = append(findings, BelowFloor.Finding(
			fmt.Sprintf("DNS is held at %d, below the floor of %d", held, p.Floor),
			`see the other findings for what stops dnsfloor, or run "dnsfloor resize"`))
	}

	if !seen.May(WatchPods) {
		return findings
	}

	ready, cause := seen.Ready(), ""
	if at := slices.IndexFunc(seen.Pods, func(pod Pod) bool { return !pod.Ready }); at >= 0 {
		cause = "; " + seen.Pods[at].trouble()
	}
	describe := fmt.Sprintf(`run "kubectl -n %s describe deployment %s", and describe its pods`, seen.Target.Namespace, seen.Target.Deployment)
	switch {
	case ready == 0:
		return append(findings, NoReadyReplica.Finding("no DNS pod is ready"+cause, describe))
	case ready < min(p.Floor, seen.Replicas()):
		findings = append(findings, ReplicasNotReady.Finding(fmt.Sprintf("%d of %d replicas are ready%s", ready, seen.Replicas(), cause), describe))
	}

	if !seen.SurvivesNodeLoss() {
		node := seen.Spread.fullest
		if p.Counts.Hosts < 2 {
			return append(findings, SingleHost.Finding("only "+node+" can host DNS, so DNS stops if it does", "add a Node that the DNS pods can run on"))
		}
		remedy := "keep the floor at 2 or more and availability.rebalance on, and see that another Node is ready and has room"
		if p.Refusal != nil {
			remedy = p.Refusal.Remedy
		}
		findings = append(findings, SinglePointOfFailure.Finding("every ready DNS pod is on "+node+", so DNS stops if it does", remedy))
	}
	return findings
}
