// Command playground opens a shell with dnsfloor, kubectl and a local
// Kubernetes, for following the tutorial. `make playground` runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// startup also stops the daemons that the user leaves running.
const startup = `PS1='playground$ '
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
`

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	sandbox, err := harness.NewSandbox()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()

	fmt.Println("Starting a Kubernetes of three simulated Nodes on loopback.")
	site, err := sandbox.StartPlayground(ctx)
	if err != nil {
		return err
	}
	env, err := site.ShellEnv(ctx)
	if err != nil {
		return err
	}
	rcfile, err := sandbox.WriteFile("bashrc", []byte(startup))
	if err != nil {
		return err
	}
	shell := exec.CommandContext(ctx, "bash", "--rcfile", rcfile, "-i")
	shell.Dir = filepath.Join(sandbox.Dir, "work")
	if err := os.Mkdir(shell.Dir, 0o700); err != nil {
		return err
	}
	shell.Env = append(os.Environ(), env...)
	shell.Stdin, shell.Stdout, shell.Stderr = os.Stdin, os.Stdout, os.Stderr
	shell.Cancel = func() error { return shell.Process.Signal(syscall.SIGHUP) }

	fmt.Println(`Follow docs/tutorial.md in this shell. "exit" stops and removes everything.`)
	if err := shell.Run(); shell.ProcessState == nil {
		return err
	}
	return nil // The shell's exit code is only that of the last command typed.
}
