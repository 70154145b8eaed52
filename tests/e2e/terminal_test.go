package e2e

import (
	"bufio"
	"context"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestProgressOnATerminalAndCtrlC(t *testing.T) {
	t.Parallel()
	const columns, ctrlC = 60, "\x03"
	site := siteWithDNS(t, harness.NeverReady)
	d := harness.TestDaemon(t, "ctl01")
	piped := deploy(t, d, site, "", "--no-wait")
	assert.NotRegexp(t, "[\r\x1b]", piped.Stdout+piped.Stderr)

	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	resize := exec.CommandContext(ctx, d.Binary, "resize", "--state-dir", d.StateDir)
	resize.Env = []string{"TERM=xterm"}
	terminal, err := pty.StartWithSize(resize, &pty.Winsize{Rows: 24, Cols: columns})
	require.NoError(t, err)
	defer terminal.Close()

	escapes := regexp.MustCompile("\x1b\\[\\d*[mK]|\r")
	screen := bufio.NewReader(terminal)
	for spinner := map[rune]bool{}; len(spinner) < 3; {
		drawn, err := screen.ReadString('\r')
		require.NoError(t, err, "the line of the wait was not redrawn")
		if line := escapes.ReplaceAllString(drawn, ""); strings.Contains(line, "Wait for replicas: 0 of 1") {
			assert.Less(t, utf8.RuneCountInString(line), columns, "a line that wraps cannot be redrawn")
			spinner[[]rune(line)[0]] = true
		}
	}

	_, err = terminal.WriteString(ctrlC)
	require.NoError(t, err)
	remainder, _ := io.ReadAll(screen) // A terminal that has been closed ends with an error.
	require.Error(t, resize.Wait())
	assert.Equal(t, 1, resize.ProcessState.ExitCode())

	lastDrawn := string(remainder[strings.LastIndex(string(remainder), "\x1b[K"):])
	assert.Contains(t, lastDrawn, "\x1b[31m✗ failed")
	assert.Regexp(t, `^✗ failed +Wait for replicas\n(?s:.*)error: interrupted; .*"dnsfloor resize" is safe to run again\n$`,
		escapes.ReplaceAllString(lastDrawn, ""))
}

func TestJoinAsksAKeyboardForTheToken(t *testing.T) {
	t.Parallel()
	const ctrlD = "\x04"
	d := harness.TestDaemon(t, "ctl01")
	args := []string{"cluster", "join", "-", "--address", d.Address, "--state-dir", d.StateDir}
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()

	piped, err := exec.CommandContext(ctx, d.Binary, args...).CombinedOutput()
	require.Error(t, err)
	assert.NotContains(t, string(piped), "Ctrl-D")

	join := exec.CommandContext(ctx, d.Binary, args...)
	terminal, err := pty.Start(join)
	require.NoError(t, err)
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	prompt, err := screen.ReadString('\n')
	require.NoError(t, err)
	assert.Contains(t, prompt, "press Enter and Ctrl-D")

	_, err = terminal.WriteString("half-a-token\n" + ctrlD)
	require.NoError(t, err)
	remainder, _ := io.ReadAll(screen) // A terminal that has been closed ends with an error.
	require.Error(t, join.Wait())
	assert.Contains(t, string(remainder), "the join token is malformed")
}
