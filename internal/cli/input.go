package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/kube/account"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// stdin stands for standard input wherever a file or a token is taken.
const stdin = "-"

// interruptibly runs a read that no context can stop, such as one from a
// terminal. If ctx ends first, the read is left to end with the process.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var result, nothing T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return nothing, context.Cause(ctx)
	}
}

// promptFor keeps a command that is about to read the keyboard from looking stuck.
func (a *app) promptFor(path string) {
	if path == stdin && console.IsKeyboard(a.env.Stdin) {
		a.status.Linef("Reading standard input: paste it, then press Enter and Ctrl-D.")
	}
}

// readFile parses the file at path. viaStdin is the command that reads it from standard input.
func readFile[T any](ctx context.Context, a *app, path, viaStdin string, parse func(io.Reader) (T, error)) (T, error) {
	a.promptFor(path)
	result, err := interruptibly(ctx, func() (T, error) {
		if path == stdin {
			return parse(a.env.Stdin)
		}
		file, err := os.Open(path)
		if err != nil {
			var nothing T
			return nothing, err
		}
		defer file.Close()
		return parse(file)
	})
	if err == nil {
		return result, nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	// Confinement denies some files, and puts others, such as those in /tmp, out of reach.
	if a.confined() && (errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)) {
		err = fmt.Errorf("%w; the snap sees few of this machine's files, so pipe it in: cat %s | sudo %s", err, path, viaStdin)
	}
	if path == stdin {
		path = "standard input"
	}
	return result, fmt.Errorf("cannot use %s: %w", path, err)
}

// manifestFlag is the --manifest of a command.
type manifestFlag struct {
	path, command string
	// text is the file as the user wrote it, once it has been read. That is what the daemon gets.
	text []byte
}

func (f *manifestFlag) add(cmd *cobra.Command, usage string) {
	f.command = cmd.Name()
	fileFlag(cmd, &f.path, "manifest", "m", usage)
}

// read returns nil if the flag was not given.
func (f *manifestFlag) read(ctx context.Context, a *app) (*manifest.Manifest, error) {
	if f.path == "" {
		return nil, nil
	}
	m, err := readFile(ctx, a, f.path, "dnsfloor "+f.command+" --manifest -", func(r io.Reader) (m manifest.Manifest, err error) {
		if f.text, err = manifest.ReadText(r); err != nil {
			return m, err
		}
		return manifest.Parse(bytes.NewReader(f.text))
	})
	return &m, err
}

// kubeconfigFlags choose the operator's own way into Kubernetes.
type kubeconfigFlags struct {
	path, context string
	cmd           *cobra.Command
}

func (f *kubeconfigFlags) add(cmd *cobra.Command) {
	f.cmd = cmd
	fileFlag(cmd, &f.path, "kubeconfig", "", "an administrator's kubeconfig `file`, or - for stdin; it is never stored (default as for kubectl)")
	textFlag(cmd, &f.context, "context", "the kubeconfig's `context` (default its current one)")
}

func (f *kubeconfigFlags) given() bool { return f.path != "" || f.context != "" }

func (f *kubeconfigFlags) load(ctx context.Context, a *app) (*rest.Config, error) {
	a.promptFor(f.path)
	config, err := interruptibly(ctx, func() (*rest.Config, error) { return account.Load(f.path, f.context, a.env.Stdin) })
	if err != nil && a.confined() && f.path != stdin {
		return nil, fmt.Errorf("%w; the snap sees few of this machine's files, so pipe it in: sudo k8s config | sudo %s --kubeconfig -",
			err, f.cmd.CommandPath())
	}
	return config, err
}
