// Package chaos runs real daemons and a real API server under faults: a seeded
// storm whose record package check judges, and a benchmark of single faults.
//
// Both run in network namespaces of their own, with no route out. They need no
// root where the kernel lets users make namespaces.
package chaos

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const isolatedVariable = "DNSFLOOR_CHAOS_ISOLATED"

// Main runs this program again in a new network namespace, calls run there, and exits.
func Main(run func(context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var code int
	var err error
	if os.Getenv(isolatedVariable) == "" {
		code, err = isolate(ctx)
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

func isolate(ctx context.Context) (int, error) {
	namespaces := syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		namespaces.Cloneflags |= syscall.CLONE_NEWUSER
		namespaces.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		namespaces.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return harness.Rerun{
		Args: os.Args[1:], Env: []string{isolatedVariable + "=1", "PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"},
		Stdout: os.Stdout, Namespaces: namespaces, Stop: syscall.SIGTERM,
	}.Run(ctx)
}
