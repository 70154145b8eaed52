package e2e

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

func TestInstalledBinaryRunsWithTheCheckoutGone(t *testing.T) {
	t.Parallel()
	root, err := harness.Root()
	require.NoError(t, err)
	checkout, staging := t.TempDir(), t.TempDir()
	run := func(dir string, argv ...string) {
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	}

	run(root, "cp", "-R", "Makefile", "go.mod", "go.sum", "scripts", "cmd", "internal", checkout)
	run(checkout, "make", "install", "DESTDIR="+staging, "PREFIX=/opt/dns floor", "VERSION=1.2.3")
	require.NoError(t, os.RemoveAll(checkout))
	prefix := filepath.Join(staging, "opt/dns floor")

	d := harness.TestSandbox(t).NewDaemon("ctl01")
	d.Binary = filepath.Join(prefix, "bin/dnsfloor")
	require.NoError(t, d.Start(t.Context()))
	require.NoError(t, d.Bootstrap(t.Context()))
	assert.Equal(t, []string{"ctl01"}, recordedControlNodes(t, d))
	assert.Contains(t, d.OK(t, "--version").Stdout, "1.2.3")

	binary, err := os.ReadFile(d.Binary)
	require.NoError(t, err)
	assert.False(t, bytes.Contains(binary, []byte(checkout)), "the binary names the checkout")
	for _, completion := range []string{
		"bash-completion/completions/dnsfloor",
		"zsh/site-functions/_dnsfloor",
		"fish/vendor_completions.d/dnsfloor.fish",
	} {
		script, err := os.ReadFile(filepath.Join(prefix, "share", completion))
		require.NoError(t, err)
		assert.Contains(t, string(script), "__complete", completion)
	}
}
