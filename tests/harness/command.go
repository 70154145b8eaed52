package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
)

// Command is one run of a program that is expected to end.
type Command struct {
	Args  []string
	Stdin string
	Env   []string // added to the scrubbed environment
	// Output, if set, takes the place of the result's Stdout and Stderr.
	Output io.Writer
}

// Result is how a command ended.
type Result struct {
	Args           []string
	Stdout, Stderr string
	Code           int
}

func (r Result) String() string {
	return fmt.Sprintf("%q exited with %d\nstdout: %s\nstderr: %s", strings.Join(r.Args, " "), r.Code, r.Stdout, r.Stderr)
}

// Err returns an error unless the command succeeded.
func (r Result) Err() error {
	if r.Code != 0 {
		return errors.New(r.String())
	}
	return nil
}

// Exec runs a program to its end. An exit code is a result, not an error.
func (s *Sandbox) Exec(ctx context.Context, program string, c Command) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*Patience)
	defer cancel()

	var stdout, stderr strings.Builder
	cmd := s.command(ctx, c.Env, append([]string{program}, c.Args...))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.Stdin), &stdout, &stderr
	if c.Output != nil {
		cmd.Stdout, cmd.Stderr = c.Output, c.Output
	}
	err := cmd.Run()
	result := Result{
		Args:   append([]string{filepath.Base(program)}, c.Args...),
		Stdout: stdout.String(),
		Stderr: stderr.String(),
		Code:   cmd.ProcessState.ExitCode(),
	}
	if err != nil && ctx.Err() != nil {
		return result, fmt.Errorf("%w: %s", context.Cause(ctx), result)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		return result, nil
	}
	return result, err
}

// Succeeded takes what Exec returns, and makes an error of an exit code too.
func Succeeded(result Result, err error) error {
	if err != nil {
		return err
	}
	return result.Err()
}
