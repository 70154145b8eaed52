package plan

import (
	"fmt"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Health returns the findings about how DNS runs now, where a Plan's are about what to do.
func Health(in intent.Intent, seen Snapshot, p Plan) []finding.Finding {
	if seen.Deployment == nil {
		return nil
	}
	var findings []finding.Finding
	if held := min(seen.Held(), seen.Replicas()); held < p.Floor && in.Sizing != nil && !p.Standby {
		findings = append(findings, finding.BelowFloor.New(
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
		return append(findings, finding.NoReadyReplica.New("no DNS pod is ready"+cause, describe))
	case ready < min(p.Floor, seen.Replicas()):
		findings = append(findings, finding.ReplicasNotReady.New(fmt.Sprintf("%d of %d replicas are ready%s", ready, seen.Replicas(), cause), describe))
	}

	if !seen.SurvivesNodeLoss() {
		node := seen.Spread.fullest
		if p.Counts.Hosts < 2 {
			return append(findings, finding.SingleHost.New("only "+node+" can host DNS, so DNS stops if it does", "add a Node that the DNS pods can run on"))
		}
		remedy := "keep the floor at 2 or more and availability.rebalance on, and see that another Node is ready and has room"
		if p.Refusal != nil {
			remedy = p.Refusal.Remedy
		}
		findings = append(findings, finding.SinglePointOfFailure.New("every ready DNS pod is on "+node+", so DNS stops if it does", remedy))
	}
	return findings
}
