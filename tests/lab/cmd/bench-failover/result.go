package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// result is one run of one scenario. Its times count from the cut, and are zero for what was not awaited.
type result struct {
	scenario
	Run    int
	Series []series
	// Marked is when the last of the dead pods was seen to be marked.
	Marked time.Duration
	// Successor is when the next leader of the controller managers was seen at work.
	Successor time.Duration
	// Whole is when as many pods served as before.
	Whole time.Duration
	// Load is the machine's load average over the minute before the end.
	Load string
}

// series is the fate of the queries to one DNS, by when they were sent after the cut.
type series struct {
	Name       string
	Sent, Lost []time.Duration
	// LostOnReturn counts those that were lost from the nodes' return until each had a pod again.
	LostOnReturn int
}

func (s series) ours() bool { return s.Name == withDNSFloor || s.Name == keptPorts }

func (s series) lastLoss() time.Duration {
	if len(s.Lost) == 0 {
		return 0
	}
	return s.Lost[len(s.Lost)-1]
}

func (s series) end() string {
	if watched := s.Sent[len(s.Sent)-1]; watched-s.lastLoss() < time.Second {
		return fmt.Sprintf("not in %.0f s", watched.Seconds())
	}
	return fmt.Sprintf("%.1f s", s.lastLoss().Seconds())
}

func (r result) series(name string) series {
	return r.Series[slices.IndexFunc(r.Series, func(s series) bool { return s.Name == name })]
}

// check holds dnsfloor to the scenario's aims, for every kind of client.
func (r result) check() error {
	var misses []error
	miss := func(format string, args ...any) {
		misses = append(misses, fmt.Errorf("case %s, run %d: %s", r.Name, r.Run, fmt.Sprintf(format, args...)))
	}
	for _, s := range r.Series {
		if !s.ours() {
			continue
		}
		if len(s.Lost) == 0 {
			miss("%s: no query was lost, so the fault had no effect", s.Name)
		}
		if r.Within > 0 && s.lastLoss() > r.Within {
			miss("%s: losses went on for %.2f s, and should end within %s", s.Name, s.lastLoss().Seconds(), r.Within)
		}
		if s.LostOnReturn > 0 {
			miss("%s: %d queries were lost after the return, and none should be", s.Name, s.LostOnReturn)
		}
	}
	most := r.Most
	if r.Share > 0 {
		most = int(r.Share * float64(len(r.series(threeReplicas).Lost)))
	}
	if lost := len(r.series(withDNSFloor).Lost); (r.Most > 0 || r.Share > 0) && lost > most {
		miss("%d queries were lost, and %d at most should be", lost, most)
	}
	if r.Replaced > 0 && r.Whole > r.Replaced {
		miss("all pods served again after %.1f s, and should within %s", r.Whole.Seconds(), r.Replaced)
	}
	return errors.Join(misses...)
}

// byCase puts the runs of each case together, in the order of their first.
func byCase(results []result) (cases [][]result) {
	for _, r := range results {
		at := slices.IndexFunc(cases, func(runs []result) bool { return runs[0].Name == r.Name })
		if at < 0 {
			at, cases = len(cases), append(cases, nil)
		}
		cases[at] = append(cases[at], r)
	}
	return cases
}
