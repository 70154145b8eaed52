package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

const offlineVariable = "DNSFLOOR_OFFLINE"

// MainOffline runs this program again in a new network namespace that has only loopback, calls run there, and exits.
// What it mounts there is its own too.
func MainOffline(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var code int
	var err error
	if os.Getenv(offlineVariable) == "" {
		code, err = goOffline(ctx)
	} else if err = exec.CommandContext(ctx, "ip", "link", "set", "lo", "up").Run(); err != nil {
		err = errors.Join(ErrNoNamespaces, err)
	} else {
		err = run(ctx)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		code = 1
	}
	os.Exit(code)
}

func goOffline(ctx context.Context) (int, error) {
	namespaces := syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		namespaces.Cloneflags |= syscall.CLONE_NEWUSER
		namespaces.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		namespaces.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return Rerun{
		Args: os.Args[1:], Env: []string{offlineVariable + "=1", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"},
		Stdout: os.Stdout, Namespaces: namespaces, Stop: syscall.SIGTERM,
	}.Run(ctx)
}
