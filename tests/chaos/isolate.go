// Package chaos runs real daemons and a real API server under faults: a seeded
// storm whose record package check judges, and a benchmark of single faults.
//
// Both run in network namespaces of their own, with no route out. They need no
// root where the kernel lets users make namespaces.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Main runs this program again in a new network namespace, calls run there, and exits.
func Main(run func(context.Context) error) {
	const isolated = "DNSFLOOR_CHAOS_ISOLATED"
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if os.Getenv(isolated) == "" {
		err = isolate(ctx, isolated+"=1")
	} else {
		err = run(ctx)
	}
	stop()
	if exit, ok := err.(*exec.ExitError); ok && exit.Exited() { //nolint:errorlint // Only the bare error is the second run's, which has spoken.
		os.Exit(exit.ExitCode())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func isolate(ctx context.Context, mark string) error {
	// There is no network to build with inside.
	binary, err := harness.Binary()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(os.Environ(), mark, "DNSFLOOR_BINARY="+binary, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	runtime.LockOSThread() // Pdeathsig watches the thread.
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return errors.Join(errNoNamespaces, err)
	}
	return cmd.Wait()
}

var errNoNamespaces = errors.New("cannot make a network namespace: where the system forbids that to users, run this with sudo")
