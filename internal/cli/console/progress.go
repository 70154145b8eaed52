package console

import (
	"context"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/notify"
)

// marks show on a terminal how a step ended.
var marks = map[string]Span{"done": {"✓", Green}, "skipped": {"-", Dim}, "failed": {"✗", Red}, "planned": {"→", Cyan}}

// Step writes the line of a step, with a word for how it stands.
func (c *Console) Step(status, name, detail string) {
	if c.terminal == nil {
		c.Line(Plain.Textf("%-7s %s", status, name), aside(detail))
		return
	}
	mark := marks[status]
	label, title, more := mark.style.Textf("%s %-7s ", mark.text, status), Plain.Text(name), aside(detail)
	if label.width()+title.width()+more.width() <= c.Columns() {
		c.Line(label, title, more)
		return
	}
	if c.hang([]Span{label}, title); detail != "" {
		c.hang([]Span{spaces(label.width() + gutter)}, Dim.Text(detail))
	}
}

func aside(detail string) Span {
	if detail == "" {
		return Span{}
	}
	return Dim.Text(": " + detail)
}

const (
	frames    = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	frameTime = 100 * time.Millisecond
	// No other mode of the terminal is changed, so there is none to restore after a kill.
	eraseLine = "\r\x1b[K"
)

// Activity is a step under way. A terminal shows it on one line that is
// redrawn, and a pipe gets a line for each update. Until Stop, nothing else
// may write to the console.
type Activity struct {
	console *Console
	name    string
	// Stop takes the activity off the screen.
	Stop func()

	mu     sync.Mutex
	detail string
}

// Start shows that a step has begun.
func (c *Console) Start(name string) *Activity {
	a := &Activity{console: c, name: name, Stop: func() {}}
	if c.terminal != nil {
		a.Stop = notify.Start(context.Background(), a.spin)
	}
	return a
}

// Update says what the step is waiting for.
func (a *Activity) Update(detail string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.console.terminal == nil && detail != a.detail {
		a.console.Step("waiting", a.name, detail)
	}
	a.detail = detail
}

func (a *Activity) spin(ctx context.Context) {
	defer a.console.Raw(eraseLine)
	for began := time.Now(); ; {
		for _, frame := range frames {
			a.draw(frame, time.Since(began))
			if !notify.Sleep(ctx, frameTime) {
				return
			}
		}
	}
}

func (a *Activity) draw(frame rune, elapsed time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	line := []Span{Cyan.Textf("%c %-7s ", frame, elapsed.Truncate(time.Second)), Plain.Text(a.name), aside(a.detail)}
	// A line that wrapped could not be erased.
	a.console.Raw(eraseLine + a.console.paint(clip(line, a.console.Columns()-1)))
}

func clip(spans []Span, columns int) []Span {
	for i, span := range spans {
		if last := i == len(spans)-1; span.width() > columns || span.width() == columns && !last {
			span.text = string([]rune(span.text)[:max(columns-1, 0)]) + "…"
			return append(spans[:i:i], span)
		}
		columns -= span.width()
	}
	return spans
}
