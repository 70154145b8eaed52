package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// exchange is a command of the tutorial, and the output that it shows.
type exchange struct {
	command string
	output  []string
}

// exchanges reads the console blocks of a page. A command starts with "$ ", and
// goes on to the end of its here-document.
func exchanges(page string) []exchange {
	var all []exchange
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(block[1]) {
			if command, starts := strings.CutPrefix(line, "$ "); starts {
				all = append(all, exchange{command: command})
			} else if last := &all[len(all)-1]; strings.Contains(last.command, "<<EOF") && !strings.HasSuffix(last.command, "\nEOF\n") {
				last.command += line
			} else {
				last.output = append(last.output, line)
			}
		}
	}
	return all
}

// check wants the shown lines in the output, in their order. Spacing is free, and "…" is any text.
func (e exchange) check(output string) error {
	pattern := "(?m)"
	for _, line := range e.output {
		words := strings.Fields(regexp.QuoteMeta(line))
		pattern += `^ *` + strings.ReplaceAll(strings.Join(words, " +"), "…", ".*") + `$(?s:.*)`
	}
	if !regexp.MustCompile(pattern).MatchString(output) {
		return fmt.Errorf("$ %sThe tutorial shows:\n%s\nThe command printed:\n%s", e.command, strings.Join(e.output, ""), output)
	}
	return nil
}

// shell is one bash, so that variables and jobs last from one command to the next.
type shell struct {
	input  io.Writer
	output *bufio.Scanner
}

func startShell(t *testing.T, site *harness.Site) shell {
	t.Helper()
	env, err := site.ShellEnv(t.Context())
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*harness.Patience)
	bash := exec.CommandContext(ctx, "bash", "-o", "pipefail")
	bash.Dir, bash.Env = site.Sandbox.Dir, append([]string{"HOME=" + site.Sandbox.Dir}, env...)
	// The daemons that the tutorial starts are in the shell's process group.
	bash.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	bash.Cancel = func() error { return syscall.Kill(-bash.Process.Pid, syscall.SIGKILL) }
	input, err := bash.StdinPipe()
	require.NoError(t, err)
	output, err := bash.StdoutPipe()
	require.NoError(t, err)
	bash.Stderr = bash.Stdout
	require.NoError(t, bash.Start())
	t.Cleanup(func() {
		cancel()
		require.ErrorContains(t, bash.Wait(), "killed")
	})
	return shell{input, bufio.NewScanner(output)}
}

func (s shell) run(e exchange) error {
	const marker = "-- exit code "
	if _, err := io.WriteString(s.input, e.command+"echo "+marker+"$?\n"); err != nil {
		return err
	}
	var output strings.Builder
	for s.output.Scan() && !strings.HasPrefix(s.output.Text(), marker) {
		fmt.Fprintln(&output, s.output.Text())
	}
	if end := s.output.Text(); end != marker+"0" {
		return fmt.Errorf("$ %s%s%s", e.command, &output, cmp.Or(end, "-- the shell has ended"))
	}
	return e.check(output.String())
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	sandbox := harness.TestSandbox(t)
	site, err := sandbox.StartPlayground(t.Context())
	require.NoError(t, err)
	page, err := os.ReadFile("../../docs/tutorial.md")
	require.NoError(t, err)
	// Addresses of the sandbox's own, so that runs side by side do not collide.
	addresses := strings.NewReplacer("127.0.1.1", sandbox.NewAddress().String(),
		"127.0.1.2", sandbox.NewAddress().String(), "127.0.1.3", sandbox.NewAddress().String())
	steps := exchanges(addresses.Replace(string(page)))
	require.Greater(t, len(steps), 10)

	// A reader looks again when the daemons have not caught up yet.
	onlyLooks := regexp.MustCompile(`^(kubectl .*get|dnsfloor (status|history|cluster list))`)
	bash := startShell(t, site)
	for _, step := range steps {
		if onlyLooks.MatchString(step.command) {
			harness.Eventually(t, func(context.Context) error { return bash.run(step) })
		} else {
			require.NoError(t, bash.run(step))
		}
	}
}
