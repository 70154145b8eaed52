package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/english"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/probe"
)

// mostNamed bounds a list within a line.
const mostNamed = 3

// Check shows the worst that was seen, then every answer, then what to do.
func Check(c *console.Console, check api.Check) {
	c.Line(checkHeadline(check))
	var rows []console.Row
	for _, s := range check.Services {
		rows = append(rows, answerRow(console.Cells(cmp.Or(s.Node, "-"), "Service "+s.Name), s.Verdict, s.LatencyMS, "", s.Detail))
	}
	for _, pod := range troubleFirst(check.Pods) {
		detail := pod.Detail
		if !pod.Ready && bad(pod.Verdict) {
			detail = "out of service; " + detail
		} else if !pod.Ready {
			detail = strings.TrimSuffix("not ready: "+pod.Reason, ": ")
		}
		rows = append(rows, answerRow(console.Cells(cmp.Or(pod.Node, "-"), pod.Name), pod.Verdict, pod.LatencyMS, pod.Cause, detail))
	}
	shortTable(c, console.Header("NODE", "ASKED", "VERDICT", "LATENCY", "CAUSE", "DETAIL"), rows)
	shortTable(c, console.Header("NAME", "ANSWER", "FROM"), nameRows(check.Names))
	Findings(c, check.Findings)
}

func checkHeadline(check api.Check) console.Span {
	if headline, found := answersHeadline(check.Pods, check.Services, check.Findings); found {
		return headline
	}
	serving := count(check.Pods, serves)
	switch out := slices.IndexFunc(check.Pods, func(pod api.Pod) bool { return bad(pod.Verdict) }); {
	case slices.ContainsFunc(check.Names, api.Name.Failed):
		return console.Red.Text("DNS answers, but not for every name that was asked.")
	case out >= 0:
		return console.Yellow.Textf("DNS is up on %d of %s; %s fails, and is out of service.", serving, english.Count(len(check.Pods), "pod"), check.Pods[out].Name)
	case check.Fault:
		return console.Red.Text("DNS is at risk, though it answers now.")
	case serving < len(check.Pods):
		return console.Yellow.Textf("DNS is up: %d of %s gave right answers.", serving, english.Count(len(check.Pods), "pod"))
	default:
		return console.Green.Text("DNS is up: every pod gave right answers.")
	}
}

// answersHeadline says what keeps clients from their answers, unless they were seen to get them.
func answersHeadline(pods []api.Pod, services []api.Service, findings []finding.Finding) (console.Span, bool) {
	readyWith := func(verdicts ...probe.Verdict) int {
		return count(pods, func(pod api.Pod) bool { return pod.Ready && slices.Contains(verdicts, probe.Verdict(pod.Verdict)) })
	}
	ready, wrong := count(pods, func(pod api.Pod) bool { return pod.Ready }), count(pods, func(pod api.Pod) bool { return pod.Ready && bad(pod.Verdict) })
	switch failing, nodes := finding.DNSFailing.In(findings), nodesOf(services, bad); {
	case ready == 0:
		return console.Red.Text("DNS is down: no replica is ready."), true
	case failing && ready == readyWith(probe.Silent, probe.Failing):
		return console.Red.Text("DNS is down: no pod in service gives right answers."), true
	case failing && ready == readyWith(probe.NoUpstream):
		return console.Red.Text("DNS is failing: no pod resolves names outside the cluster."), true
	case failing && wrong > 0:
		return console.Red.Textf("DNS is failing: wrong answers, or none, from %d of the %d pods in service.", wrong, ready), true
	case failing && len(nodes) > 0:
		return console.Red.Textf("DNS is failing: its Service does not work on %s.", english.Some(nodes, mostNamed)), true
	case failing:
		return console.Red.Text("DNS is failing: some clients get no answer."), true
	case finding.DNSDegraded.In(findings):
		return console.Yellow.Text("DNS is degraded: some answers are slow or missing."), true
	case !slices.ContainsFunc(pods, serves):
		return console.Yellow.Textf("DNS is unverified: %s ready, but none was seen to give right answers.", english.Count(ready, "pod")), true
	}
	return console.Span{}, false
}

// nodesOf names the nodes on which a Service has such a verdict.
func nodesOf(services []api.Service, has func(verdict string) bool) (nodes []string) {
	for _, s := range services {
		if s.Node != "" && has(s.Verdict) {
			nodes = append(nodes, s.Node)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(nodes)))
}

func bad(verdict string) bool {
	return verdict != "" && probe.Verdict(verdict).Bad()
}

func serves(pod api.Pod) bool { return pod.Ready && pod.Verdict == api.VerdictOK }

func count(pods []api.Pod, is func(api.Pod) bool) int {
	return len(slices.DeleteFunc(slices.Clone(pods), func(pod api.Pod) bool { return !is(pod) }))
}

// troubleFirst orders pods so that a long list never hides those that matter.
func troubleFirst(pods []api.Pod) []api.Pod {
	rank := func(pod api.Pod) int {
		return slices.Index([]bool{bad(pod.Verdict), !pod.Ready, !serves(pod), true}, true)
	}
	return slices.SortedFunc(slices.Values(pods), func(a, b api.Pod) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Node, b.Node), cmp.Compare(a.Name, b.Name))
	})
}

func verdictCell(verdict string) console.Span {
	if bad(verdict) {
		return console.Red.Text(verdict)
	}
	return goodOr(console.Yellow, verdict == api.VerdictOK).Text(verdict)
}

func answerRow(who console.Row, verdict string, latencyMS float64, cause, detail string) console.Row {
	return append(append(who, verdictCell(verdict)), console.Cells(latency(latencyMS), cmp.Or(cause, "-"), detail)...)
}

func latency(ms float64) string {
	if ms == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f ms", ms)
}

// nameRows has a row for each different answer to a name.
func nameRows(names []api.Name) (rows []console.Row) {
	for _, name := range names {
		var texts []string
		from, failed := map[string][]string{}, map[string]bool{}
		for _, answer := range name.Answers {
			text := cmp.Or(answer.Failure, english.Some(answer.Addresses, mostNamed))
			if from[text], failed[text] = append(from[text], answer.From), answer.Failure != ""; len(from[text]) == 1 {
				texts = append(texts, text)
			}
		}
		for _, text := range texts {
			who := english.Some(from[text], mostNamed)
			if len(texts) == 1 {
				who = "all that were asked"
			}
			rows = append(rows, console.Row{console.Plain.Text(name.Name), goodOr(console.Red, !failed[text]).Text(text), console.Plain.Text(who)})
		}
		if len(texts) == 0 {
			rows = append(rows, console.Cells(name.Name, "not asked", "no pod can be reached"))
		}
	}
	return rows
}

// Local shows the worst that was seen, then every answer, then what to do.
func Local(c *console.Console, check probe.LocalCheck) {
	c.Line(localHeadline(check))
	var rows []console.Row
	for _, s := range check.Servers {
		rows = append(rows, console.Row{console.Plain.Text(s.Address), verdictCell(string(s.Verdict)), console.Plain.Text(latency(s.LatencyMS))})
	}
	shortTable(c, console.Header("SERVER", "VERDICT", "LATENCY"), rows)
	shortTable(c, console.Header("NAME", "ANSWER", "FROM"), nameRows(check.Names))
	Findings(c, check.Findings)
}

func localHeadline(check probe.LocalCheck) console.Span {
	switch {
	case finding.DNSFailing.In(check.Findings):
		return console.Red.Text("DNS is failing here.")
	case check.Fault:
		return console.Red.Text("DNS answers here, but not for every name that was asked.")
	case len(check.Findings) > 0:
		return console.Yellow.Text("DNS is degraded here.")
	case check.Domain == "":
		return console.Yellow.Text("Outside names resolve here. The cluster's were not asked for, as resolv.conf searches no cluster domain.")
	default:
		return console.Green.Text("DNS is up here, for the cluster's names and for others.")
	}
}
