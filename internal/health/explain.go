package health

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// Cause is where a bad pod's fault lies, as far as the answers tell. Scripts rely on the values.
type Cause string

// Every cause.
const (
	// CausePod is a fault of one pod alone. It may yet prove to be its Node's.
	CausePod      Cause = "pod"
	CauseNode     Cause = "node"
	CauseUpstream Cause = "upstream"
	// CauseShared is anything else that most pods have in common: the Corefile, the network or the API server.
	CauseShared Cause = "shared"
)

// Cause returns where a bad pod's fault lies, given the Nodes that are known to be faulty.
func (j Judgement) Cause(r Result, faultyNodes []string) Cause {
	alike, neighbours, goodNeighbours := 0, 0, 0
	for _, other := range j.Results {
		if other.Verdict == r.Verdict {
			alike++
		}
		if other.Node == r.Node && other.UID != r.UID {
			if neighbours++; !other.Verdict.Bad() {
				goodNeighbours++
			}
		}
	}
	switch most := 2*alike > len(j.Results); {
	case !r.Verdict.Bad():
		return ""
	case slices.Contains(faultyNodes, r.Node),
		neighbours > 0 && goodNeighbours == 0 && alike < len(j.Results) && alike <= neighbours+1:
		return CauseNode
	case most && r.Verdict == NoUpstream:
		return CauseUpstream
	case most && alike > 1:
		return CauseShared
	default:
		return CausePod
	}
}

// Findings tells of the bad pods that are in service, and of those that nothing can be said about.
// Pods with one verdict and one cause share a finding.
func (j Judgement) Findings(namespace string, faultyNodes []string) (findings []finding.Finding) {
	type group struct {
		verdict Verdict
		cause   Cause
	}
	var order []group
	groups := map[group][]Result{}
	for _, r := range j.Results {
		if r.Verdict == OK || r.Quarantined {
			continue
		}
		g := group{r.Verdict, j.Cause(r, faultyNodes)}
		if groups[g] = append(groups[g], r); len(groups[g]) == 1 {
			order = append(order, g)
		}
	}
	for _, g := range order {
		first := groups[g][0]
		message := fmt.Sprintf("pod %s on %s %s", first.Name, first.Node, first.Detail)
		if count := len(groups[g]); count > 1 {
			message = fmt.Sprintf("%d of %d pods are %s: %s", count, len(j.Results), strings.Replace(string(g.verdict), "no-", "without ", 1), message)
		}
		if g.verdict == Unverified {
			findings = append(findings, finding.DNSUnverified.New(message, unverifiedRemedy(first)))
		} else {
			findings = append(findings, finding.DNSFailing.New(message, remedy(first, g.cause, namespace)))
		}
	}
	return findings
}

func unverifiedRemedy(r Result) string {
	switch r.Detail {
	case noDomain:
		return `set dns.domain in the manifest`
	case aclBlocks:
		return "allow the members' addresses in the acl of the Corefile, and see that it allows the pods' too"
	case notAsked, notAnswered:
		return `look again in a few seconds, or run "dnsfloor check"`
	default:
		return "let the members' machines reach the pods over UDP, as at " + r.Address + "; if no network policy or firewall is in the way, the pod network is failing"
	}
}

func remedy(r Result, cause Cause, namespace string) string {
	logs := fmt.Sprintf(`"kubectl -n %s logs %s"`, namespace, r.Name)
	switch {
	case cause == CauseUpstream:
		return "the upstream is at fault, so new pods would not help; check the servers that the Corefile forwards to, which " + logs + " names"
	case cause == CauseNode:
		return fmt.Sprintf(`the Node is at fault; run "kubectl cordon %s", and look at its network, firewall and resolver`, r.Node)
	case cause == CauseShared && r.Verdict == Silent:
		return "most pods share the fault, so none is removed; look at the pod network, the pods' load, and " + logs
	case cause == CauseShared:
		return "most pods share the fault, so none is removed; look at the Corefile, dns.domain in the manifest, and " + logs
	default:
		return fmt.Sprintf(`read %s; unless dnsfloor replaces the pod within a minute, run "kubectl -n %s delete pod %s"; if the next one on its Node fails too, the Node is at fault`, logs, namespace, r.Name)
	}
}
