package view

import (
	"math"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

const (
	// longestBar is in columns. Up to there, a block is a replica.
	longestBar = 32
	chartRows  = 9
)

// chart draws the floor of smaller and larger clusters of the same machines.
func chart(c *console.Console, e api.Explanation) {
	sizes := chartSizes(e.Counts.Nodes)
	results := make([]policy.Result, len(sizes))
	highest := longestBar
	for i, size := range sizes {
		results[i] = e.Policy.Floor(resized(policy.Counts(e.Counts), size))
		highest = max(highest, results[i].Floor)
	}

	rows := []console.Row{console.Header("NODES", "FLOOR", "AS THE CLUSTER GROWS")}
	for i, size := range sizes {
		style, mark := console.Dim, ""
		if size == e.Counts.Nodes {
			style, mark = console.Green, " ◀ this cluster"
		}
		bar := strings.Repeat("█", scale(results[i].Floor, longestBar, highest))
		rows = append(rows, console.Row{
			console.Plain.Textf("%5d", size), console.Plain.Textf("%5d", results[i].Floor), style.Text(bar + mark),
		})
	}
	c.Table(rows...)
}

// chartSizes returns round sizes about a cluster's own, which is among them.
func chartSizes(nodes int) []int {
	sizes := []int{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000}
	at, found := slices.BinarySearch(sizes, nodes)
	if !found {
		sizes = slices.Insert(sizes, at, nodes)
	}
	first := min(max(at-chartRows/2, 0), len(sizes)-chartRows)
	return sizes[first : first+chartRows]
}

// resized returns the counts of a cluster of another size, with the same control nodes where they fit.
func resized(now policy.Counts, nodes int) policy.Counts {
	if nodes == now.Nodes {
		return now
	}
	if now.Nodes == 0 {
		return policy.Counts{Control: now.Control, Nodes: nodes, Hosts: nodes}
	}
	then := policy.Counts{
		Control: now.Control,
		Nodes:   nodes,
		Cores:   scale(now.Cores, nodes, now.Nodes),
		Hosts:   scale(now.Hosts, nodes, now.Nodes),
		Cap:     scale(now.Cap, nodes, now.Nodes),
	}
	if nodes < now.Nodes {
		then.Control = min(now.Control, nodes)
	}
	return then
}

// scale returns n × to ÷ from, rounded up.
func scale(n, to, from int) int { return int(math.Ceil(float64(n) * float64(to) / float64(from))) }
