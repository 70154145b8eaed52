// Package console writes for people: lines, tables and live progress. All text
// passes through Safe, so nothing that a pod, a file or a server says can move
// the cursor or forge a line.
package console

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Style is the parameter of the escape sequence that sets a look.
type Style string

// The looks that text can have on a terminal.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Span is text in one style.
type Span struct {
	text  string
	style Style
}

// Text returns s in this style.
func (style Style) Text(s string) Span { return Span{text: Safe(s), style: style} }

// Textf is Text with a format.
func (style Style) Textf(format string, args ...any) Span {
	return style.Text(fmt.Sprintf(format, args...))
}

// Console is an output stream. It remembers the first write that failed.
type Console struct {
	w io.Writer
	// terminal is nil for a pipe, a file, and a terminal that cannot redraw a line.
	terminal *os.File
	colour   bool
	err      error
}

// New returns a console on w that honours $TERM and $NO_COLOR.
func New(w io.Writer, getenv func(string) string) *Console {
	c := &Console{w: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && getenv("TERM") != "dumb" {
		c.terminal, c.colour = file, getenv("NO_COLOR") == ""
	}
	return c
}

// IsKeyboard reports whether reading r waits for a person to type.
func IsKeyboard(r io.Reader) bool {
	file, ok := r.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Line writes one line.
func (c *Console) Line(spans ...Span) { c.Raw(c.paint(spans) + "\n") }

// Linef writes one line of plain text.
func (c *Console) Linef(format string, args ...any) { c.Line(Plain.Textf(format, args...)) }

// Raw writes text that an encoder has already made safe.
func (c *Console) Raw(text string) {
	if c.err == nil {
		_, c.err = io.WriteString(c.w, text)
	}
}

// Err returns the error of the first write that failed.
func (c *Console) Err() error { return c.err }

func (c *Console) paint(spans []Span) string {
	var line strings.Builder
	for _, span := range spans {
		if c.colour && span.style != Plain && span.text != "" {
			fmt.Fprintf(&line, "\x1b[%sm%s\x1b[0m", span.style, span.text)
		} else {
			line.WriteString(span.text)
		}
	}
	return strings.TrimRight(line.String(), " ")
}

// Columns returns the width of the terminal, or a usual one.
func (c *Console) Columns() int {
	const usual = 80
	if c.terminal == nil {
		return usual
	}
	if width, _, err := term.GetSize(int(c.terminal.Fd())); err == nil && width > 0 {
		return width
	}
	return usual
}

// Safe returns s as one line that a terminal only displays. Line breaks and
// tabs become spaces, and other invisible characters are spelled out.
func Safe(s string) string {
	var safe strings.Builder
	for _, r := range s {
		switch {
		case unicode.IsGraphic(r):
			safe.WriteRune(r)
		case unicode.IsSpace(r):
			safe.WriteByte(' ')
		default:
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}
