package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
)

func TestAPodHasEveryCommandOrSaysWhatToDoInstead(t *testing.T) {
	var stderr strings.Builder
	env := Env{Stdout: &stderr, Stderr: &stderr, Getenv: func(string) string { return "" }}
	walk(newApp(env).rootCommand(), func(cmd *cobra.Command) {
		words := strings.Fields(cmd.CommandPath())[1:]
		if found, rest, err := newApp(env).podRootCommand().Find(words); err == nil && len(rest) == 0 && !found.Hidden {
			return
		}
		stderr.Reset()
		assert.Equal(t, exitFailure, RunInPod(t.Context(), append(words, "--any-flag"), env), words)
		assert.Contains(t, stderr.String(), "in a Helm release: ", words)
	})
}
