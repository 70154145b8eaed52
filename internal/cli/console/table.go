package console

import (
	"strings"
	"unicode/utf8"
)

const (
	// gutter is the least space between two columns.
	gutter = 2
	// leastRoom is the narrowest column that is worth wrapping text into.
	leastRoom = 30
)

// Row is one line of a table, a span for each cell.
type Row []Span

// Header returns the row that names a table's columns.
func Header(names ...string) Row { return Bold.cells(names) }

// Cells returns a row of plain cells.
func Cells(texts ...string) Row { return Plain.cells(texts) }

func (style Style) cells(texts []string) Row {
	row := make(Row, len(texts))
	for i, text := range texts {
		row[i] = style.Text(text)
	}
	return row
}

// Table writes rows in aligned columns. Unlike text/tabwriter, it gives colour no width.
func (c *Console) Table(rows ...Row) {
	widths := map[int]int{}
	for _, row := range rows {
		for column, cell := range row {
			widths[column] = max(widths[column], cell.width())
		}
	}
	for _, row := range rows {
		var lead []Span
		for column, cell := range row[:len(row)-1] {
			lead = append(lead, cell, spaces(widths[column]-cell.width()+gutter))
		}
		c.hang(lead, row[len(row)-1])
	}
}

// hang writes lead and then text. On a terminal, text is wrapped to stay clear of lead's columns.
func (c *Console) hang(lead []Span, text Span) {
	indent := 0
	for _, span := range lead {
		indent += span.width()
	}
	lines := []string{text.text}
	if room := c.Columns() - indent; c.terminal != nil && room >= leastRoom {
		lines = wrap(text.text, room)
	}
	for _, line := range lines {
		c.Line(append(lead, Span{text: line, style: text.style})...)
		lead = []Span{spaces(indent)}
	}
}

// wrap breaks text at spaces, so a word longer than a line stays whole.
func wrap(text string, columns int) []string {
	words := strings.Split(text, " ")
	lines := []string{words[0]}
	for _, word := range words[1:] {
		if last := &lines[len(lines)-1]; utf8.RuneCountInString(*last+word) < columns {
			*last += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

func spaces(n int) Span { return Span{text: strings.Repeat(" ", n)} }

func (s Span) width() int { return utf8.RuneCountInString(s.text) }
