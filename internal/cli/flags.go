package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/english"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

// value is a flag whose text is checked as the command line is read, so that a bad one is wrong usage.
type value struct {
	kind, initial string
	set           func(string) error
}

func (v value) Set(text string) error { return v.set(text) }
func (v value) String() string        { return v.initial }
func (v value) Type() string          { return v.kind }

func addFlag(cmd *cobra.Command, name, usage string, v value, complete cobra.CompletionFunc) {
	kubectlShorthands := map[string]string{"format": "o", "namespace": "n"}
	cmd.Flags().VarP(v, name, kubectlShorthands[name], usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// textFlag refuses empty text, which is usually a shell variable that was never set.
func textFlag(cmd *cobra.Command, to *string, name, usage string) {
	addFlag(cmd, name, usage, nonEmpty(to), cobra.NoFileCompletions)
}

func fileFlag(cmd *cobra.Command, to *string, name, shorthand, usage string) {
	cmd.Flags().VarP(nonEmpty(to), name, shorthand, usage)
}

func nonEmpty(to *string) value {
	return value{set: func(text string) error {
		if *to = text; text == "" {
			return errors.New("it is empty")
		}
		return nil
	}}
}

func choiceFlag[T ~string](cmd *cobra.Command, to *T, name, usage string, choices []T) {
	words := english.Words(choices)
	addFlag(cmd, name, usage, value{kind: strings.Join(words, "|"), initial: string(*to), set: func(text string) error {
		if *to = T(strings.ToLower(text)); !slices.Contains(choices, *to) {
			return fmt.Errorf("cannot use %q; use one of %s", text, strings.Join(words, ", "))
		}
		return nil
	}}, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}

// maxCount is far above any cluster's nodes or cores, and far below overflow.
const maxCount = 100_000_000

func countFlag(cmd *cobra.Command, name, usage string, set func(int)) {
	addFlag(cmd, name, usage, value{kind: "N", set: func(text string) error {
		count, err := strconv.Atoi(text)
		if err != nil || count < 0 || count > maxCount {
			return fmt.Errorf("cannot use %q; use a whole number from 0 to %d", text, maxCount)
		}
		set(count)
		return nil
	}}, cobra.NoFileCompletions)
}

func timeoutFlag(cmd *cobra.Command, to *time.Duration, initial time.Duration, usage string) {
	*to = initial
	addFlag(cmd, "timeout", usage, value{kind: "duration", initial: initial.String(), set: func(text string) (err error) {
		if *to, err = time.ParseDuration(text); err != nil || *to <= 0 {
			return fmt.Errorf("cannot use %q; use a time above zero with its unit, such as 90s or 5m", text)
		}
		return nil
	}}, cobra.NoFileCompletions)
}

func nameFlag(cmd *cobra.Command, to *string, usage string) {
	addFlag(cmd, "name", usage, value{kind: "name", set: func(text string) (err error) {
		*to, err = manifest.ParseName(text)
		return err
	}}, cobra.NoFileCompletions)
}

func addressFlag(cmd *cobra.Command, to *string, usage string) {
	addFlag(cmd, "address", usage, value{kind: "IP:PORT", set: func(text string) error {
		_, err := api.ParseAddress(text, api.DefaultPort)
		return cmp.Or(nonEmpty(to).Set(text), err)
	}}, cobra.NoFileCompletions)
}

// rolesFlag leaves *to nil unless the flag is given. "none" makes it empty.
func rolesFlag(cmd *cobra.Command, to *[]manifest.Role, usage string) {
	var given []string
	addFlag(cmd, "role", usage, value{kind: "role", set: func(text string) (err error) {
		given = append(given, text)
		*to, err = manifest.ParseRoles(given)
		return err
	}}, completeRoles)
}

// excludes refuses the other flags beside the first.
func excludes(flag string, others ...string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		if at := slices.IndexFunc(others, cmd.Flags().Changed); at >= 0 && cmd.Flags().Changed(flag) {
			return fmt.Errorf("--%s and --%s do not go together", others[at], flag)
		}
		return nil
	}
}

// completionLimit is how long a shell may be kept waiting.
const completionLimit = 5 * time.Second

// completeRoles completes the last of a list of roles.
func completeRoles(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	var offers []cobra.Completion
	for _, role := range english.Words(manifest.Roles()) {
		if !slices.Contains(strings.Split(earlier, ","), role) {
			offers = append(offers, earlier+role)
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp
}

// completeNodes offers the recorded nodes that came from one of the sources.
func (a *app) completeNodes(sources ...intent.Source) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		// Without a daemon there is nothing to offer, and no place to say why.
		intent, _ := within(cmd.Context(), a, completionLimit, api.GetIntent, api.Nothing{})
		var offers []cobra.Completion
		for _, node := range intent.Record() {
			if slices.Contains(sources, node.Source) {
				offers = append(offers, cobra.CompletionWithDesc(node.Name, manifest.JoinRoles(node.Roles)))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}
