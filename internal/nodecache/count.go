package nodecache

import "time"

// Count is the Nodes as one plan counts them.
type Count struct {
	Totals
	// Down of All the relevant Nodes are NotReady, for however long. Those that have departed are in neither.
	Down, All int
	// Serving counts the ready Nodes that run a ready DNS pod.
	Serving int
	// Capacity is the most pods that can ever run, or zero if nothing limits them.
	Capacity int
	// SelectsNone is set when there are Nodes, and the node selector matches none of them.
	SelectsNone bool
	// Expires is when the next NotReady Node stops counting. It is zero if none will.
	Expires time.Time
}

// Count takes from the running totals the Nodes that have departed or have been NotReady
// for longer than grace, and adds as hosts those that run a ready DNS pod.
func (r Reader) Count(now time.Time, grace time.Duration, departed func(*Node) bool, readyPods map[string]int) Count {
	c := r.cache
	t := Count{Totals: c.totals, All: c.totals.Relevant, SelectsNone: c.totals.Selected == 0 && len(c.entries) > 0}
	for name := range c.notReady {
		e := c.entries[name]
		left := departed(e.Node)
		switch {
		case !e.selected && !e.canHost:
			continue
		case left:
			t.All--
		default:
			t.Down++
		}
		if expires := e.Since.Add(grace); left || !now.Before(expires) {
			t.add(e, -1)
		} else if t.Expires.IsZero() || expires.Before(t.Expires) {
			t.Expires = expires
		}
	}

	// A Node that runs a ready pod can host one, whatever its taints or the pod template say now.
	moreDomains := map[string]bool{}
	for name := range readyPods {
		e, known := c.entries[name]
		if !known || !e.Ready {
			continue
		}
		if t.Serving++; !e.canHost {
			t.Hosts, t.HostMilliCPU = t.Hosts+1, t.HostMilliCPU+e.milliCPU
			if c.domains[e.domain] == 0 {
				moreDomains[e.domain] = true
			}
		}
	}
	if c.placement.exclusive != "" {
		t.Capacity = max(1, len(c.domains)+len(moreDomains))
	}
	return t
}
