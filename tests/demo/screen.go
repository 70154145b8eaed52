package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/term"
)

// readingTime is how long a person gets to take in a scene.
const readingTime = 2 * time.Second

// screen narrates: with colour and pauses for a person, plainly for a log.
type screen struct {
	watched, colour bool
}

func newScreen() screen {
	watched := term.IsTerminal(int(os.Stdout.Fd()))
	return screen{watched: watched, colour: watched && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (s screen) paint(style, text string) string {
	if !s.colour {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

func (s screen) heading(text string) { fmt.Printf("\n%s\n", s.paint("1;35", "━━ "+text)) }

func (s screen) note(text string) { fmt.Printf("\n%s\n", s.paint("2", text)) }

func (s screen) prompt(host, command string) {
	fmt.Printf("\n%s %s\n", s.paint("36", host+"$"), s.paint("1", command))
}

func (s screen) checked(text string) { fmt.Printf("\n%s\n", s.paint("32", "✓ "+text)) }

func (s screen) pause(ctx context.Context) {
	if !s.watched {
		return
	}
	select {
	case <-ctx.Done():
	case <-time.After(readingTime):
	}
}
