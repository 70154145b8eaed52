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
)

// Check shows the worst that was seen, then every answer, then what to do.
func Check(c *console.Console, check api.Check) {
	c.Line(checkHeadline(check))
	var rows []console.Row
	for _, s := range check.Services {
		rows = append(rows, answerRow(console.Cells("-", "Service "+s.Name), s.Verdict, s.LatencyMS, "", s.Detail))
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
	if !check.Upstream && slices.ContainsFunc(check.Pods, serves) {
		c.Line()
		c.Line(console.Yellow.Text("No pod has been seen to resolve a name outside the cluster. If they should, check the upstream."))
	}
	Findings(c, check.Findings)
}

func checkHeadline(check api.Check) console.Span {
	if headline, found := podsHeadline(check.Pods); found {
		return headline
	}
	serving := count(check.Pods, serves)
	switch {
	case slices.ContainsFunc(check.Findings, failing):
		return console.Red.Text("DNS is failing: its pods answer, but not through its Service.")
	case slices.ContainsFunc(check.Names, func(n api.Name) bool {
		return slices.ContainsFunc(n.Answers, func(a api.Answer) bool { return a.Failure != "" })
	}):
		return console.Red.Text("DNS answers, but not for every name that was asked.")
	case check.Fault:
		return console.Yellow.Textf("DNS is up on %d of %s; one that fails is out of service.", serving, english.Count(len(check.Pods), "pod"))
	case serving < len(check.Pods):
		return console.Yellow.Textf("DNS is up: %d of %s gave right answers.", serving, english.Count(len(check.Pods), "pod"))
	default:
		return console.Green.Text("DNS is up: every pod gave right answers.")
	}
}

// podsHeadline says what is wrong with the pods in service, unless one is ok and none is bad.
func podsHeadline(pods []api.Pod) (console.Span, bool) {
	ready := count(pods, func(pod api.Pod) bool { return pod.Ready })
	wrong := count(pods, func(pod api.Pod) bool { return pod.Ready && bad(pod.Verdict) })
	switch {
	case ready == 0:
		return console.Red.Text("DNS is down: no replica is ready."), true
	case ready == count(pods, func(pod api.Pod) bool { return pod.Ready && pod.Verdict == "no-upstream" }):
		return console.Red.Text("DNS is failing: no pod resolves names outside the cluster."), true
	case wrong == ready:
		return console.Red.Text("DNS is down: no pod in service gives right answers."), true
	case wrong > 0:
		return console.Red.Textf("DNS is failing: wrong answers, or none, from %d of the %d pods in service.", wrong, ready), true
	case !slices.ContainsFunc(pods, serves):
		return console.Yellow.Textf("DNS is unverified: %s ready, but none was seen to give right answers.", english.Count(ready, "pod")), true
	}
	return console.Span{}, false
}

func failing(f finding.Finding) bool { return f.Code == finding.DNSFailing }

func bad(verdict string) bool {
	return verdict != api.VerdictOK && verdict != api.VerdictUnverified && verdict != ""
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
	latency := "-"
	if latencyMS > 0 {
		latency = fmt.Sprintf("%.1f ms", latencyMS)
	}
	return append(append(who, verdictCell(verdict)), console.Cells(latency, cmp.Or(cause, "-"), detail)...)
}

// nameRows has a row for each different answer to a name.
func nameRows(names []api.Name) (rows []console.Row) {
	const mostNamed = 3
	for _, name := range names {
		var texts []string
		from, failed := map[string][]string{}, map[string]bool{}
		for _, answer := range name.Answers {
			text := cmp.Or(answer.Failure, some(answer.Addresses, mostNamed), "too long for UDP")
			if from[text], failed[text] = append(from[text], answer.From), answer.Failure != ""; len(from[text]) == 1 {
				texts = append(texts, text)
			}
		}
		for _, text := range texts {
			who := some(from[text], mostNamed)
			if len(texts) == 1 {
				who = "all that answer"
			}
			rows = append(rows, console.Row{console.Plain.Text(name.Name), goodOr(console.Red, !failed[text]).Text(text), console.Plain.Text(who)})
		}
		if len(texts) == 0 {
			rows = append(rows, console.Cells(name.Name, "not asked", "no pod can be reached"))
		}
	}
	return rows
}

func some(items []string, most int) string {
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}
