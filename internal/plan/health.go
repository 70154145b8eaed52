package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Health returns the findings about how DNS runs now, where a Plan's are about what to do.
func Health(in intent.Intent, seen Snapshot, p Plan, now time.Time) []finding.Finding {
	if seen.Deployment == nil {
		return nil
	}
	findings := seen.hpaAtMaximum(now)
	if held := min(seen.Held(), seen.Replicas()); held < p.Floor-p.StandIns && in.Sizing != nil && !p.Standby {
		findings = append(findings, finding.BelowFloor.New(
			fmt.Sprintf("DNS is held at %d, below the floor of %d", held, p.Floor-p.StandIns),
			`see the other findings for what stops dnsfloor, or run "dnsfloor resize"`))
	}

	if !seen.May(WatchPods) {
		return findings
	}

	findings = append(findings, PodTrouble(seen, now)...)
	switch ready := seen.Ready(); {
	case ready == 0:
		return findings
	case ready < min(p.Floor-p.Spare, seen.Replicas()):
		findings = append(findings, finding.ReplicasNotReady.New(
			fmt.Sprintf("%d of %d replicas are ready%s", ready, seen.Replicas(), seen.unreadyCause()), seen.describePods()))
	}

	if !seen.SurvivesNodeLoss() {
		node := seen.Spread.fullest
		if p.Counts.Hosts < 2 {
			return append(findings, finding.SingleHost.New("only "+node+" can host DNS, so DNS stops if it does", "add a Node that the DNS pods can run on"))
		}
		findings = append(findings, finding.SinglePointOfFailure.New("every ready DNS pod is on "+node+", so DNS stops if it does", spreadRemedy(in, seen, p, now)))
	}
	return findings
}

// spreadRemedy names what keeps the pods on one Node.
func spreadRemedy(in intent.Intent, seen Snapshot, p Plan, now time.Time) string {
	switch quiet := seen.Nodes.LastCordon().Add(drainQuiet); {
	case p.Refusal != nil:
		return p.Refusal.Remedy
	case seen.Replicas() < 2:
		return "keep the floor at 2 or more"
	case seen.Ready() < 2:
		return "see that another Node is ready and has room, and why the other pods are not ready"
	case !in.Settings().Availability.Rebalance:
		return "turn availability.rebalance on, or delete one of the pods"
	case now.Before(quiet):
		return "wait: a Node was cordoned or uncordoned, so dnsfloor moves no pod until " + quiet.UTC().Format(time.TimeOnly) + " UTC, in case a drain goes on"
	default:
		return "dnsfloor moves a pod once all have been ready for 10 s; if it does not, see that another Node is ready and has room"
	}
}

// PodTrouble returns the findings that hold whether or not DNS is managed: that there is no ready pod, or one lacks memory.
func PodTrouble(seen Snapshot, now time.Time) []finding.Finding {
	switch {
	case seen.Deployment == nil:
		return []finding.Finding{missingTarget(seen.Target)}
	case seen.Ready() == 0 && seen.May(WatchPods):
		return append(seen.outOfMemory(now), finding.NoReadyReplica.New("no DNS pod is ready"+seen.unreadyCause(), seen.describePods()))
	default:
		return seen.outOfMemory(now)
	}
}

func (o Snapshot) unreadyCause() string {
	if at := slices.IndexFunc(o.Pods, func(pod Pod) bool { return !pod.Ready }); at >= 0 {
		return "; " + o.Pods[at].trouble()
	}
	return ""
}

func (o Snapshot) describePods() string {
	return fmt.Sprintf(`run "kubectl -n %s describe deployment %s", and describe its pods`, o.Target.Namespace, o.Target.Deployment)
}
