package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the reference of commands")

const referenceIntro = `<!-- Made from the commands' own help by "make docs". -->

# Commands

Data goes to stdout, and progress and errors to stderr. Wherever a file or a token is taken, ` + "`-`" + ` is stdin.
YAML has the same keys as JSON. Colour is for terminals only, and ` + "`NO_COLOR`" + ` turns it off.
` + "`dnsfloor completion bash|zsh|fish`" + ` prints a script that completes commands, flags, roles and node names.

| Exit code | Meaning |
| --- | --- |
| 0 | Success |
| 1 | Failure, an interrupt included |
| 2 | Wrong usage |
| 3 | DNS is at risk (` + "`status --check`" + `), or has a fault (` + "`check`" + `) |

Every command takes ` + "`--state-dir`" + `, and ` + "`dnsfloor --version`" + ` prints the version.
`

func TestTheReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/reference/commands.md"
	want := reference(newApp(Env{Getenv: func(string) string { return "" }}).rootCommand())
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got), `run "make docs"`)
}

func reference(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, group := range root.Groups() {
		for _, top := range root.Commands() {
			walk(top, func(cmd *cobra.Command) {
				if top.GroupID != group.ID || cmd.HasSubCommands() {
					return
				}
				name := strings.TrimPrefix(cmd.CommandPath(), "dnsfloor ")
				fmt.Fprintf(&index, "| [`%s`](#%s) | %s |\n", name, strings.ReplaceAll(name, " ", "-"), cmd.Short)
				fmt.Fprintf(&sections, "\n## %s\n\n`%s`\n\n%s\n\n```sh\n%s\n```\n%s", name, cmd.UseLine(), cmd.Long,
					strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n")[1:], flagTable(cmd.LocalFlags()))
			})
		}
	}
	return referenceIntro + flagTable(root.PersistentFlags()) + "\n| Command | Does |\n| --- | --- |\n" + index.String() + sections.String()
}

func flagTable(flags *pflag.FlagSet) string {
	if !flags.HasFlags() {
		return ""
	}
	var table strings.Builder
	table.WriteString("\n| Flag | Meaning |\n| --- | --- |\n")
	flags.VisitAll(func(f *pflag.Flag) {
		kind, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ReplaceAll(kind, "|", `\|`))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if f.DefValue != "" && f.DefValue != "false" {
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(&table, "| `%s` | %s |\n", name, usage)
	})
	return table.String()
}
