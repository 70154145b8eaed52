// Package cli is dnsfloor's command line. Data goes to stdout and progress to
// stderr, and a command that fails returns an error, which Run prints once.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/cli/console"
)

// The exit codes.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
	exitAtRisk  = 3
)

// errAtRisk is the verdict of "status --check", whose output has already said why.
var errAtRisk = errors.New("DNS is at risk")

// Env is what a command may use of its process.
type Env struct {
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Getenv         func(string) string
}

// app is one run of one command.
type app struct {
	env         Env
	out, status *console.Console
	stateDir    string
	// readLimit and writeLimit bound a call that asks, and one that changes something.
	readLimit, writeLimit time.Duration
	// began is set once the command line has been accepted. Earlier errors are wrong usage.
	began bool
}

// Run runs the command that args name until it ends or ctx does, and returns the exit code.
func Run(ctx context.Context, args []string, env Env) int { return newApp(env).execute(ctx, args) }

func newApp(env Env) *app {
	return &app{
		env:        env,
		out:        console.New(env.Stdout, env.Getenv),
		status:     console.New(env.Stderr, env.Getenv),
		readLimit:  20 * time.Second,
		writeLimit: 2 * time.Minute,
	}
}

func (a *app) execute(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && a.out.Err() != nil {
		err = fmt.Errorf("cannot write the output: %w", a.out.Err())
	}

	code := exitFailure
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errAtRisk):
		return exitAtRisk
	case !a.began:
		code, err = exitUsage, fmt.Errorf("%w; see \"%s --help\"", err, cmd.CommandPath())
	case ctx.Err() != nil:
		err = fmt.Errorf("interrupted; what was done stays done, and %q is safe to run again", cmd.CommandPath())
	}
	a.status.Line(console.Red.Text("error: "), console.Plain.Text(err.Error()))
	return code
}

// run adapts the body of a command to cobra.
func (a *app) run(body func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		a.began = true
		return body(cmd.Context(), args)
	}
}
