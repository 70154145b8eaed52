package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// Process is a long-running child of a sandbox.
type Process struct {
	name    string
	logPath string
	cmd     *exec.Cmd
	exited  chan struct{}
	exitErr error
}

// Start runs a program in the background, with env added to a scrubbed
// environment and its output appended to NAME.log.
func (s *Sandbox) Start(name string, env []string, argv ...string) (*Process, error) {
	p := &Process{name: name, logPath: filepath.Join(s.Dir, name+".log"), exited: make(chan struct{})}
	log, err := os.OpenFile(p.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", name, err)
	}
	defer log.Close()

	p.cmd = s.command(context.Background(), env, argv)
	p.cmd.Stdout, p.cmd.Stderr = log, log
	started := make(chan error)
	go func() {
		// The parent whose death kills the child is the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.exitErr = p.cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", name, err)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, p)
	return p, nil
}

// command prepares a child that dies with us and that Ctrl-C does not reach.
func (s *Sandbox) command(ctx context.Context, env, argv []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = s.Dir
	cmd.Env = append(s.environment(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// PID returns the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Ending says how a process that has ended did so.
func (p *Process) Ending() string { return p.cmd.ProcessState.String() }

// Log returns all that the program has written, over all of its runs.
func (p *Process) Log() (string, error) {
	data, err := os.ReadFile(p.logPath)
	return string(data), err
}

// Freeze suspends the process. The kernel still accepts connections for it.
func (p *Process) Freeze() { p.signal(syscall.SIGSTOP) }

// Thaw resumes a frozen process.
func (p *Process) Thaw() { p.signal(syscall.SIGCONT) }

// Kill ends the process as kill -9 does, and waits until it is gone.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.exited
}

// Stop asks the process to end, and fails unless it does so with exit code 0.
func (p *Process) Stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	p.signal(syscall.SIGTERM)
	p.Thaw()
	select {
	case <-p.exited:
		if p.exitErr != nil {
			return fmt.Errorf("cannot stop %s cleanly: %w", p.name, p.exitErr)
		}
		return nil
	case <-ctx.Done():
		p.Kill()
		return fmt.Errorf("cannot stop %s: %w", p.name, ctx.Err())
	}
}

func (p *Process) signal(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only when the process has ended
}

// await is Until, but gives up as soon as the process ends.
func (p *Process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.exited:
			cancel(errors.New(p.Ending()))
		case <-ctx.Done():
		}
	}()
	if err := Until(ctx, ready); err != nil {
		return fmt.Errorf("cannot start %s: %w; its log ends:\n%s", p.name, err, tail(p.logPath, 20))
	}
	return nil
}
