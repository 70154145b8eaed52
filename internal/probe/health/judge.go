// Package health judges DNS by its answers.
//
// Judge is pure: from the members' reports it gives each pod and each Service a verdict, and names the
// outliers, which may be taken out of service. The package writes nothing: acting on an outlier is the plan's job.
package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/count"
	"github.com/dnsfloor/dnsfloor/internal/probe"
)

const (
	// inARow failures are a fault sooner than probe.TooMany are, if several members see them.
	inARow = probe.TooMany / 2
	// severeLoss is how many wrong or lost answers in a window show that clients fail, for all their retries.
	severeLoss = 3 * probe.Window / 8
)

// Judgement is the verdicts on all pods and Services at one time.
type Judgement struct {
	Pods []Pod
	// Services has one for each Service and each member that reported.
	Services []Service
	// Domain is the cluster domain, if it is known.
	Domain string
	// Upstream is set if a pod has ever resolved an outside name.
	Upstream bool
	// Observers names the members that asked the pods.
	Observers []string
	// Waiting is set while first answers are awaited.
	Waiting bool
	// Overloaded is set while a fault follows the load from pod to pod. There is no outlier then.
	Overloaded bool
	// Counters sums up those of the pods that were read.
	Counters probe.Counters

	// neverWorked are the questions that all pods fail, and always have.
	neverWorked []Answers
}

// Answers is the verdict on how a pod or a Service answers.
type Answers struct {
	Verdict probe.Verdict
	// Detail completes "it", unless the verdict is ok.
	Detail string
	// Latency is the last round trip for a name in the cluster, or zero.
	Latency time.Duration

	// question is the one that a bad verdict rests on, and severe is set if clients fail by it.
	question probe.Question
	severe   bool
	// awaited and obstacle say why it is unverified.
	awaited  bool
	obstacle probe.Obstacle
}

// Pod is the verdict on one pod.
type Pod struct {
	probe.Pod
	Answers
	// Proven is set once it has rightly answered every question that the pods in service do.
	Proven bool
	// Doubt says how it has failed, even once and not since put right, where they do well.
	Doubt string
	// Outlier is set for a bad pod that may be taken out of service.
	Outlier bool
	// CutOff is set for a silent pod that may still answer its own Node: no member there has seen otherwise.
	CutOff bool
	// closed is set while nothing listens on its port.
	closed bool
}

// evidence is what a judgement is made from.
type evidence struct {
	view    probe.View
	reports probe.Reports
	// observers are those that have reported.
	observers             []string
	toPods, toTheServices []probe.Question
}

// Judge gives every pod and Service its verdict. While reconnecting, any pod may lag behind Kubernetes, and none is an outlier for that.
func Judge(view probe.View, reports probe.Reports, reconnecting bool) Judgement {
	e, j := evidence{view: view, reports: reports}, Judgement{Domain: view.Domain}
	for _, member := range view.Observers() {
		if r, reported := reports[member.Name]; reported {
			e.observers, j.Domain = append(e.observers, member.Name), cmp.Or(j.Domain, r.Memory.Domain)
		}
	}
	for _, q := range probe.Questions(view, j.Domain) {
		if q.ToService {
			e.toTheServices = append(e.toTheServices, q)
		} else {
			e.toPods = append(e.toPods, q)
		}
	}
	j.Observers = e.observers
	for _, pod := range view.Pods {
		j.Pods = append(j.Pods, e.judgePod(pod))
	}
	for _, service := range view.Services {
		for _, member := range slices.Sorted(maps.Keys(reports)) {
			j.Services = append(j.Services, e.judgeService(service, member))
		}
	}
	j.Overloaded = e.compare(j.Pods, reconnecting)
	j.Counters, j.neverWorked = e.counters(), e.neverWorked()
	j.Upstream = slices.ContainsFunc(e.toPods, func(q probe.Question) bool { return q.Verdict == probe.NoUpstream && e.expected(q) })
	j.Waiting = slices.ContainsFunc(j.Pods, func(p Pod) bool { return p.Ready && p.awaited }) ||
		slices.ContainsFunc(j.Services, func(s Service) bool { return s.Node != "" && s.awaited })
	return j
}

// most reports whether something holds for more than half the items.
func most[T any](items []T, holds func(T) bool) bool { return 2*count.If(items, holds) > len(items) }

// faulty reports whether one of so many witnesses has seen a fault, and not chance.
func faulty(t probe.Tally, witnesses int) bool {
	return t.Failed() >= probe.TooMany || witnesses > 1 && t.Streak >= inARow
}

func (e evidence) expected(q probe.Question) bool {
	return slices.ContainsFunc(e.observers, func(name string) bool { return e.reports[name].Memory.Expects(q) })
}

// tally leaves out the failures of a question that the observer has never known to work.
func (e evidence) tally(observer string, pod probe.Pod, q probe.Question) probe.Tally {
	if r := e.reports[observer]; r.Memory.Expects(q) {
		return r.Pods[pod.UID].Answers[q.Name]
	}
	return probe.Tally{}
}

// witnesses are the observers that stand where most of a pod's clients do: on other Nodes. One on its own Node will do if there are no others.
// Where they have never reached a pod, a network policy may keep out the members alone, so the pod has no witness.
func (e evidence) witnesses(pod probe.Pod) (remote []string) {
	var local []string
	for _, name := range e.observers {
		if e.view.NodeOf[name] == pod.Node {
			local = append(local, name)
		} else if e.reports[name].Reaches {
			remote = append(remote, name)
		}
	}
	if len(remote) == 0 && !slices.ContainsFunc(e.observers, func(name string) bool { return e.view.NodeOf[name] != "" && e.view.NodeOf[name] != pod.Node }) {
		return local
	}
	return remote
}

func (e evidence) judgePod(pod probe.Pod) Pod {
	p, witnesses := Pod{Pod: pod}, e.witnesses(pod)
	observed := func(name string) probe.Observation { return e.reports[name].Pods[pod.UID] }
	p.closed = most(e.observers, func(name string) bool { return observed(name).Closed })
	for i, q := range e.toPods {
		p.Answers = p.orWorse(e.fault(pod, q, i == 0))
	}
	p.CutOff = p.Verdict == probe.Silent && !slices.ContainsFunc(e.observers, func(name string) bool {
		return e.view.NodeOf[name] == pod.Node && e.tally(name, pod, e.toPods[0]).Streak >= inARow
	})
	if p.Verdict != "" {
		return p
	}

	p.Answers = Answers{Verdict: probe.Unverified, Detail: "has never answered " + strings.Join(e.observers, ", ")}
	for _, name := range witnesses {
		if t := e.tally(name, pod, e.toPods[0]); t.Right > 0 && e.answered(name, observed(name), e.toPods) {
			p.Answers = Answers{Verdict: probe.OK, Latency: max(p.Latency, t.Latency)}
		}
	}
	if slices.ContainsFunc(e.observers, func(name string) bool { return !observed(name).Asked }) || p.Verdict != probe.OK && len(witnesses) > 0 {
		p.awaited = true
	}
	for _, name := range e.observers {
		if p.Verdict != probe.OK {
			p.obstacle = cmp.Or(p.obstacle, observed(name).Obstacle)
		}
	}
	p.explain()
	return p
}

// orWorse keeps the first fault, unless clients fail only by the next.
func (a Answers) orWorse(next Answers) Answers {
	if a.Verdict == "" || next.severe && !a.severe {
		return next
	}
	return a
}

// fault is zero unless most witnesses see a pod fail a question, or the path from one is broken.
func (e evidence) fault(pod probe.Pod, q probe.Question, plainest bool) Answers {
	witnesses := e.witnesses(pod)
	failing := slices.DeleteFunc(slices.Clone(witnesses), func(name string) bool { return !faulty(e.tally(name, pod, q), len(witnesses)) })
	if 2*len(failing) <= len(witnesses) {
		failing = slices.DeleteFunc(failing, func(name string) bool {
			return !plainest || !e.pathIsBroken(name, pod, q)
		})
	}
	if len(failing) == 0 {
		return Answers{}
	}
	mildest := slices.MinFunc(failing, func(a, b string) int { return e.tally(a, pod, q).Streak - e.tally(b, pod, q).Streak })
	a := bad(q, e.tally(mildest, pod, q), plainest)
	if a.Verdict == probe.Silent {
		a.Detail = "does not answer " + strings.Join(failing, ", ")
	}
	return a
}

// pathIsBroken reports whether a Node gets nothing at all from a pod, though it does from one on a third Node.
func (e evidence) pathIsBroken(witness string, pod probe.Pod, q probe.Question) bool {
	node := e.nodeOf(witness)
	return node != "" && e.tally(witness, pod, q).Lost == probe.Window && slices.ContainsFunc(e.view.Pods, func(other probe.Pod) bool {
		return other.Node != node && other.Node != pod.Node && e.tally(witness, other, q).Clean > 0
	})
}

// nodeOf is the Node whose clients a member speaks for, if there is one.
func (e evidence) nodeOf(member string) string {
	if slices.Contains(e.view.NotReady, member) {
		return ""
	}
	return e.view.NodeOf[member]
}

// answered reports whether every question that should work has had a right answer.
func (e evidence) answered(member string, o probe.Observation, questions []probe.Question) bool {
	return o.Asked && !slices.ContainsFunc(questions, func(q probe.Question) bool {
		t := o.Answers[q.Name]
		return t.Asked() > 0 && t.Right == 0 && e.reports[member].Memory.Expects(q)
	})
}

// explain says why a verdict is unverified.
func (a *Answers) explain() {
	details := map[probe.Obstacle]string{
		probe.Closed:     "does not listen on its port",
		probe.Blocked:    "has an acl that blocks the members",
		probe.NoDomain:   "answers, but not for a cluster domain that dnsfloor could find",
		probe.CannotSend: "cannot be asked, as the member cannot send",
	}
	switch {
	case a.Verdict != probe.Unverified:
	case a.obstacle != "":
		a.Detail, a.awaited = cmp.Or(details[a.obstacle], string(a.obstacle)), false
	case a.awaited:
		a.Detail = "has yet to answer every question"
	}
}

// bad gives the verdict that a faulty tally calls for.
func bad(q probe.Question, t probe.Tally, plainest bool) Answers {
	a := Answers{Verdict: probe.Unreliable, Detail: describe(q, t), question: q, severe: !q.Partial && t.Lost+t.Wrong >= severeLoss}
	shown := q.Verdict != probe.Stale || t.Wrong >= t.Lost // Only an answer can be out of date.
	if shown && t.Streak >= inARow && t.Lost+t.Wrong > t.Slow {
		if a.Verdict, a.severe = q.Verdict, !q.Partial; plainest && t.Lost > t.Wrong {
			a.Verdict = probe.Silent
		}
	}
	return a
}

// describe completes "it".
func describe(q probe.Question, t probe.Tally) string {
	got := "no answer"
	switch {
	case t.Slow > t.Lost+t.Wrong:
		got = "a slow answer"
	case t.Wrong >= t.Lost:
		got = t.Why
	}
	if t.Streak >= min(inARow, t.Failed()) {
		return fmt.Sprintf("gives %s for %s", got, q.About)
	}
	return fmt.Sprintf("gave %s for %s %d of the last %d times", got, q.About, t.Failed(), t.Asked())
}

func (e evidence) neverWorked() (never []Answers) {
	for _, q := range e.toPods {
		if e.expected(q) {
			continue
		}
		var worst probe.Tally
		for _, name := range e.observers {
			for _, pod := range e.view.Pods {
				if t := e.reports[name].Pods[pod.UID].Answers[q.Name]; t.Streak > worst.Streak {
					worst = t
				}
			}
		}
		if worst.Streak >= probe.TooMany {
			never = append(never, bad(q, worst, false))
		}
	}
	return never
}

func (e evidence) counters() (sum probe.Counters) {
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b)))) }
	for _, name := range e.observers {
		for _, pod := range e.view.Pods {
			c := e.reports[name].Pods[pod.UID].Counters
			sum.Rejected, sum.AtLimit, sum.Unanswered = sum.Rejected || c.Rejected, sum.AtLimit || c.AtLimit, sum.Unanswered || c.Unanswered
			sum.Down, sum.Zones, sum.Servers = union(sum.Down, c.Down), union(sum.Zones, c.Zones), union(sum.Servers, c.Servers)
		}
	}
	return sum
}
