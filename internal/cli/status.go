package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/view"
)

func (a *app) statusCommand() *cobra.Command {
	var check bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether DNS answers, and would survive the loss of a node",
		Long: `Show whether DNS answers and would survive the loss of any one node, with the
floor, the replicas, each pod's verdict, the members, and findings with remedies.
It answers without quorum too. DNS is at risk while any finding is critical.`,
		Example: `  dnsfloor status
  dnsfloor status --check --format json   # for monitoring`,
	}
	cmd.Flags().BoolVar(&check, "check", false, "exit with 3 when DNS is at risk")
	format := formatFlag(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		status, err := ask(ctx, a, (*api.Client).Status)
		if err == nil {
			err = show(a, *format, status, view.Status)
		}
		if err == nil && check && status.AtRisk {
			return errAtRisk
		}
		return err
	})
	return cmd
}

func (a *app) historyCommand() *cobra.Command {
	limit := new(0)
	cmd := &cobra.Command{
		Use:        "history",
		SuggestFor: []string{"log", "events"},
		Short:      "List what changed, when and why",
		Long:       "List the changes to the record and to Kubernetes that the cluster keeps, oldest first.",
		Example:    "  dnsfloor history --limit 10",
	}
	countFlag(cmd, &limit, "limit", "list only the latest `N` changes (default all)")
	return listing(a, cmd, func(c *api.Client, ctx context.Context) ([]api.HistoryEntry, error) { return c.History(ctx, *limit) }, view.History)
}
