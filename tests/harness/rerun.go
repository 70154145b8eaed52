package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// ErrNoNamespaces goes with the error of a system that refuses namespaces, or their use.
var ErrNoNamespaces = errors.New("cannot make a network namespace: where the system forbids that to users, run this with sudo")

// Rerun is a second run of this program, in namespaces of its own. It cannot outlive the first.
type Rerun struct {
	Args []string
	// Env adds to this run's environment.
	Env    []string
	Stdin  io.Reader
	Stdout io.Writer
	// Namespaces says which to make.
	Namespaces syscall.SysProcAttr
	// Stop is the signal that it is sent when the context ends.
	Stop syscall.Signal
}

// Run returns the exit code of the second run, which prints its own errors.
func (r Rerun) Run(ctx context.Context) (int, error) {
	// There is no network to build with inside.
	binary, err := Binary()
	if err != nil {
		return 1, err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", r.Args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(r.Stop) }
	cmd.Stdin, cmd.Stdout, cmd.Stderr = r.Stdin, r.Stdout, os.Stderr
	cmd.Env = append(append(os.Environ(), "DNSFLOOR_BINARY="+binary), r.Env...)
	cmd.SysProcAttr = &r.Namespaces
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
	runtime.LockOSThread() // Pdeathsig watches the thread.
	defer runtime.UnlockOSThread()

	if err := cmd.Start(); err != nil {
		return 1, errors.Join(ErrNoNamespaces, err)
	}
	err = cmd.Wait()
	if ctx.Err() != nil {
		return 1, errors.New("interrupted")
	}
	if code := cmd.ProcessState.ExitCode(); code > 0 {
		return code, nil
	}
	if err != nil {
		return 1, fmt.Errorf("cannot run in new namespaces: %w", err)
	}
	return 0, nil
}
