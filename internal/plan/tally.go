package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// notReadyGrace is how long a Node that is not ready still counts.
const notReadyGrace = 15 * time.Minute

// tally is the Nodes as one plan counts them.
type tally struct {
	totals
	// down of all the Nodes that matter to DNS are NotReady, for however long.
	down, all int
	// serving counts the ready Nodes that run a ready DNS pod.
	serving int
	// capacity is the most pods that can ever run, or zero if nothing limits them.
	capacity int
	// changes is when the next NotReady Node stops counting.
	changes time.Time
}

// tally corrects the running totals for the time, for the Nodes that have departed, and for where DNS runs now.
func (c *Census) tally(now time.Time, grace time.Duration, departed func(string) bool, readyPods map[string]int) tally {
	t := tally{totals: c.totals, all: c.totals.relevant}
	for name := range c.notReady {
		e, left := c.entries[name], departed(name)
		switch {
		case !e.selected && !e.canHost:
			continue
		case left:
			t.all--
		default:
			t.down++
		}
		if left || e.gone(now, grace) {
			t.add(e, -1)
		} else {
			t.changes = earliest(t.changes, e.since.Add(grace))
		}
	}

	// A Node that runs a ready pod can host one, whatever its taints or the pod template say now.
	moreDomains := map[string]bool{}
	for name := range readyPods {
		e, known := c.entries[name]
		if !known || !e.ready {
			continue
		}
		if t.serving++; !e.canHost {
			t.hosts, t.hostMilliCPU = t.hosts+1, t.hostMilliCPU+e.milliCPU
			if c.domains[e.domain] == 0 {
				moreDomains[e.domain] = true
			}
		}
	}
	if c.placement.exclusive != "" {
		t.capacity = max(1, len(c.domains)+len(moreDomains))
	}
	return t
}

// selectsNone reports whether there are Nodes, and the selector matches none of them.
func (c *Census) selectsNone() bool { return c.totals.nodes == 0 && len(c.entries) > 0 }

func (e entry) gone(now time.Time, grace time.Duration) bool {
	return !e.ready && !now.Before(e.since.Add(grace))
}

// LeftOut is a Kubernetes Node that the floor does not count.
type LeftOut struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// LeftOut lists the Nodes that the last plan did not count, by name.
func (c *Census) LeftOut(in Intent, now time.Time) []LeftOut {
	left := []LeftOut{}
	for name, e := range c.entries {
		switch {
		case !e.selected:
			left = append(left, LeftOut{name, fmt.Sprintf("does not match node-selector %q", c.selectorText)})
		case in.departed(e.Host):
			left = append(left, LeftOut{name, "NotReady, and removed from the record"})
		case e.gone(now, notReadyGrace):
			left = append(left, LeftOut{name, fmt.Sprintf("NotReady for over %.0f minutes", notReadyGrace.Minutes())})
		}
	}
	slices.SortFunc(left, func(a, b LeftOut) int { return strings.Compare(a.Name, b.Name) })
	return left
}
