// Package lab runs a real Kubernetes cluster of a few nodes on one machine:
// containerd, kubelet, kube-proxy and a dnsfloor member on each, and CoreDNS in
// real pods. It needs root.
//
// A program that starts a lab first runs itself again through [Isolate], in
// network, mount and PID namespaces of its own. It has no route out, and when
// it ends, however it ends, the kernel takes all that it made with it.
package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const isolatedVariable = "DNSFLOOR_LAB_ISOLATED"

// Isolated reports whether this process is the one that Isolate started.
func Isolated() bool { return os.Getenv(isolatedVariable) != "" && os.Getpid() == 1 }

// Isolate runs this program again with these arguments, and returns its exit code.
func Isolate(stdout io.Writer, args ...string) (int, error) {
	if os.Geteuid() != 0 {
		return 1, errors.New("cannot make network namespaces without root: run this with sudo")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	defer removeCgroups(containerCgroups())

	return harness.Rerun{
		Args: args, Env: []string{isolatedVariable + "=1", "TMPDIR=/run"}, Stdin: os.Stdin, Stdout: stdout, Stop: syscall.SIGKILL,
		Namespaces: syscall.SysProcAttr{
			Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
			Unshareflags: syscall.CLONE_NEWNS, // which also stops mounts from propagating
		},
	}.Run(ctx)
}

// containerCgroups lists the one kind of thing that a lab makes and that outlives its namespaces.
func containerCgroups() []string {
	var paths []string
	for _, pattern := range []string{"*/k8s.io/*", "k8s.io/*", "*/k8s.io", "k8s.io"} {
		matches, _ := filepath.Glob("/sys/fs/cgroup/" + pattern) // The patterns are well formed.
		paths = append(paths, matches...)
	}
	return paths
}

func removeCgroups(keep []string) {
	for _, path := range containerCgroups() {
		if !slices.Contains(keep, path) {
			_ = syscall.Rmdir(path) // The kernel refuses if it is in use, and then it is not ours.
		}
	}
}

// shieldHost gives the lab private copies of what Kubernetes writes to at fixed paths.
func shieldHost(ctx context.Context) error {
	if !Isolated() {
		return errors.New("cannot start a lab outside its own namespaces")
	}
	commands := []string{
		"mount -n -t proc proc /proc",
		"mount -n -t tmpfs tmpfs /run",
		"mount -n --make-shared /run", // containerd must see the volumes that a kubelet mounts
		"mount -n -t tmpfs tmpfs /var/log",
		"mkdir /run/var-lib /run/var-lib.work /run/sysctl",
		"mount -n -t overlay overlay -o lowerdir=/var/lib,upperdir=/run/var-lib,workdir=/run/var-lib.work /var/lib",
		"mkdir -p /var/lib/kubelet",
	}
	// A kubelet sets these for the whole machine, which would then reboot after an oops.
	for _, name := range []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
		"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
	} {
		decoy := "/run/sysctl/" + filepath.Base(name)
		commands = append(commands, "cp /proc/sys/"+name+" "+decoy, "mount -n --bind "+decoy+" /proc/sys/"+name)
	}
	return runAll(ctx, commands...)
}

// runAll runs commands whose arguments hold no spaces, until one fails.
func runAll(ctx context.Context, commands ...string) error {
	for _, command := range commands {
		argv := strings.Fields(command)
		if output, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("cannot run %q: %w: %s", command, err, output)
		}
	}
	return nil
}
