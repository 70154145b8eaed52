package view

import (
	"maps"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
)

// Explanation shows a floor, its terms, the Nodes left out and a chart.
func Explanation(c *console.Console, e api.Explanation) {
	c.Line(console.Bold.Textf("The floor is %s.", Count(e.Floor, "replica")))
	if e.Pinned != 0 && e.Pinned != e.Floor {
		c.Line(console.Yellow.Textf(`Under "follow: false", %d is held until the next deploy or resize.`, e.Pinned))
	}

	rows := []console.Row{console.Header("TERM", "REPLICAS", "WHY")}
	for _, term := range e.Terms {
		style, mark := console.Plain, ""
		if term.Name == e.Winner {
			style, mark = console.Green, " ◀ decides"
		}
		rows = append(rows, console.Row{style.Text(term.Name), style.Textf("%d%s", term.Replicas, mark), style.Text(term.Reason)})
	}
	c.Line()
	c.Table(rows...)

	// A table for each reason, so that many Nodes with one cannot hide another.
	leftOut := map[string][]console.Row{}
	for _, node := range e.LeftOut {
		leftOut[node.Reason] = append(leftOut[node.Reason], console.Cells(node.Name, node.Reason))
	}
	for _, reason := range slices.Sorted(maps.Keys(leftOut)) {
		shortTable(c, console.Header("LEFT OUT", "WHY"), leftOut[reason])
	}

	c.Line()
	chart(c, e)
}
