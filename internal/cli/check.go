package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/cli/view"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/probe"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "check [NAME...]",
		SuggestFor: []string{"dig", "resolve", "health"},
		Short:      "Ask every DNS pod, and the Service, real questions",
		Long: `Ask every DNS pod, and the Service from every member, and show what fails, why,
and what to do. Each NAME is looked up too, as from a pod in the namespace
default. It changes nothing, and exits with 3 on a fault.

With --local, in a client's pod, it shows what that client gets.`,
		Example: `  dnsfloor check web.shop example.com
  kubectl debug -it POD --image=IMAGE -- dnsfloor check --local db`,
		Args: func(_ *cobra.Command, names []string) error { return manifest.ValidNames(names) },
	}
	format := formatFlag(cmd)
	local := cmd.Flags().Bool("local", false, "ask as /etc/resolv.conf says, with no daemon")
	cmd.RunE = a.run(func(ctx context.Context, names []string) error {
		if *local {
			return a.checkLocally(ctx, *format, names)
		}
		check, err := tellWithSpinner(ctx, a, "Ask the DNS pods", api.PostCheck, api.CheckRequest{Names: names})
		if err != nil {
			return err
		}
		return showVerdict(a, *format, check, view.Check, check.Fault)
	})
	return cmd
}

const resolvConf = "/etc/resolv.conf"

// checkLocally sees what only a client can: its network policy, its resolv.conf and its node's cache.
func (a *app) checkLocally(ctx context.Context, f format, names []string) error {
	config, err := a.resolvConf(resolvConf)
	if err != nil {
		return fmt.Errorf("cannot read the resolver's settings: %w", err)
	}
	resolver, err := probe.NewResolver(config)
	if err != nil {
		return fmt.Errorf("cannot use %s: %w", resolvConf, err)
	}
	activity := a.status.Start("Ask the servers in " + resolvConf)
	check := resolver.Check(ctx, names)
	activity.Stop()
	if ctx.Err() != nil { // What was cut short would pass for lost.
		return ctx.Err()
	}
	return showVerdict(a, f, check, view.Local, check.Fault)
}

func (a *app) drillCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "Prove that clients leave a pod that is taken out of service",
		Long: `Take one healthy DNS pod out of service as failover would, show how soon this
node's queries leave it, and let it return. It deletes nothing, refuses unless
DNS is well, and exits with 3 if clients stay on the pod.`,
		Example: "  dnsfloor drill",
	}
	format := formatFlag(cmd)
	cmd.RunE = a.run(func(ctx context.Context, _ []string) error {
		const name = "Take a pod out of service, and follow the clients"
		s := &steps{app: a, flags: stepFlags{timeout: time.Minute}, progress: a.status}
		drill, err := tellWithSpinner(ctx, a, name, api.PostDrill, api.Nothing{})
		if err != nil {
			return err
		}
		s.end(name, api.StepDone, drill.Pod+" on "+drill.Node)
		err = s.do("Wait for the pod to return", func(activity *console.Activity) (string, error) { return s.follow(ctx, activity) })
		return cmp.Or(err, showVerdict(a, *format, drill, view.Drill, !drill.Passed))
	})
	return cmd
}
