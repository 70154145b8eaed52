package console

import (
	"strings"
	"unicode/utf8"
)

// gutter is the least space between two columns.
const gutter = 2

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
		var line []Span
		for column, cell := range row {
			line = append(line, cell, Span{text: strings.Repeat(" ", widths[column]-cell.width()+gutter)})
		}
		c.Line(line...)
	}
}

func (s Span) width() int { return utf8.RuneCountInString(s.text) }
