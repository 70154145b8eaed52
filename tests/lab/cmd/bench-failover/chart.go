package main

import (
	"bytes"
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"time"
)

// The chart's measures, in pixels.
const (
	width      = 860
	plotLeft   = 170
	plotRight  = 670
	rowHeight  = 40
	rowGap     = 12
	headHeight = 28
	axisHeight = 36
)

// chart draws a row of bars for each series: the share of queries lost in each second.
type chart struct {
	body bytes.Buffer
	y    float64
	// first and last are the seconds after the cut that the axis spans.
	first, last int
}

func draw(results []result) []byte {
	c := chart{y: 56, first: -int(margin.Seconds()), last: 10}
	var charted []result
	for _, runs := range byCase(results) {
		// Of several runs, the chart shows the worst.
		r := slices.MaxFunc(runs, func(a, b result) int {
			return cmp.Compare(a.series(withDNSFloor).lastLoss(), b.series(withDNSFloor).lastLoss())
		})
		if r.Charted || len(runs) == len(results) {
			charted = append(charted, r)
			sent := r.Series[0].Sent
			c.last = max(c.last, int(sent[len(sent)-1].Seconds()))
		}
	}
	c.text(20, 30, `font-size="17" font-weight="600"`, "DNS queries lost when one of three nodes dies")
	c.text(20, 49, `fill="#57606a"`, "Each bar is the share of one second's queries that got no answer. A full row is 100 %.")
	for _, r := range charted {
		c.panel(r)
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%.0[2]f" viewBox="0 0 %[1]d %.0[2]f" role="img"`+
		` font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>DNS queries lost when one of three nodes dies</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
%[3]s</svg>
`, width, c.y+8, &c.body)
}

func (c *chart) panel(r result) {
	c.y += headHeight
	c.text(20, c.y, `font-weight="600"`, r.Title)
	for _, s := range r.Series {
		c.y += rowGap + rowHeight
		c.row(s)
	}
	for second := 0; second <= c.last; second += 10 {
		label := fmt.Sprint(second, " s")
		if second == 0 {
			label = "cut"
		}
		c.rect(c.x(second)-0.5, c.y, 1, 5, "#57606a")
		c.text(c.x(second), c.y+19, `text-anchor="middle" fill="#57606a"`, label)
	}
	c.y += axisHeight
}

// row draws above c.y. Its background spans the time for which queries were sent.
func (c *chart) row(s series) {
	sent, lost := bySecond(s.Sent), bySecond(s.Lost)
	colour, weight := "#cf4b3c", ""
	if s.ours() {
		colour, weight = "#0969da", ` font-weight="600"`
	}
	last := int(s.Sent[len(s.Sent)-1].Seconds())
	c.rect(plotLeft, c.y-rowHeight, c.x(last)-plotLeft, rowHeight, "#eef1f4")
	for second := c.first; second < last; second++ {
		if lost[second] > 0 {
			height := rowHeight * float64(lost[second]) / float64(sent[second])
			c.rect(c.x(second), c.y-height, c.x(second+1)-c.x(second)-1, height, colour)
		}
	}
	c.text(plotLeft-12, c.y-rowHeight/2+4, `text-anchor="end"`+weight, s.Name)
	c.text(plotRight+12, c.y-rowHeight/2-4, `font-weight="600"`, fmt.Sprint(len(s.Lost), " lost"))
	c.text(plotRight+12, c.y-rowHeight/2+12, `fill="#57606a"`, "losses end: "+s.end())
}

func bySecond(times []time.Duration) map[int]int {
	counts := map[int]int{}
	for _, t := range times {
		counts[int(math.Floor(t.Seconds()))]++
	}
	return counts
}

func (c *chart) x(second int) float64 {
	return plotLeft + (plotRight-plotLeft)*float64(second-c.first)/float64(c.last-c.first)
}

func (c *chart) rect(x, y, width, height float64, colour string) {
	fmt.Fprintf(&c.body, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, colour)
}

func (c *chart) text(x, y float64, attributes, text string) {
	fmt.Fprintf(&c.body, `<text x="%.1f" y="%.1f" %s>%s</text>`+"\n", x, y, attributes, html.EscapeString(text))
}
