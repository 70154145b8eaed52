package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// completionLimit is how long a shell may be kept waiting.
const completionLimit = 5 * time.Second

// completeRoles completes the last of a list of roles.
func completeRoles(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	earlier := typed[:strings.LastIndex(typed, ",")+1]
	var offers []cobra.Completion
	for _, role := range texts(manifest.Roles()) {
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
		intent, _ := within(cmd.Context(), a, completionLimit, (*api.Client).Intent)
		var offers []cobra.Completion
		for _, node := range intent.Record() {
			if slices.Contains(sources, node.Source) {
				offers = append(offers, cobra.CompletionWithDesc(node.Name, manifest.JoinRoles(node.Roles)))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}
