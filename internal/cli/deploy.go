package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/kube/account"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	checkStep     = "Check Kubernetes"
	bootstrapStep = "Start a cluster"
	connectStep   = "Connect to Kubernetes"
)

// deployment is one run of deploy.
type deployment struct {
	*app
	flags      sizingFlags
	manifest   manifestFlag
	kubeconfig kubeconfigFlags
	enrolment  api.Enrolment

	// given is the manifest, if there is one, and operator is set once the kubeconfig has been read.
	given    *manifest.Manifest
	operator *account.Operator
}

func (a *app) deployCommand() *cobra.Command {
	d := &deployment{app: a, enrolment: api.Enrolment{NoDefaultRole: true}}
	cmd := &cobra.Command{
		Use:        "deploy",
		SuggestFor: []string{"apply", "install"},
		Short:      "Size DNS from a manifest, setting up what is missing",
		Long: `Store a manifest, size DNS, wait for the replicas, and hold the floor from then
on. Without --manifest it uses the stored one, else the defaults. Where needed it
first does "cluster bootstrap" and "connect". A repeat writes nothing.`,
		Example: `  dnsfloor deploy --dry-run
  sudo k8s config | sudo dnsfloor deploy --manifest dns.yaml --kubeconfig -`,
		Args:    d.flags.noArguments(`"dnsfloor deploy" takes no arguments; give a manifest with --manifest`),
		PreRunE: func(*cobra.Command, []string) error { return d.checkStdin() },
		RunE: a.run(func(ctx context.Context, _ []string) error {
			return a.runSteps(ctx, d.flags.stepFlags, func(s *steps) error { return d.deploy(ctx, s) }, sized)
		}),
	}
	d.manifest.add(cmd, "the manifest `file`, or - for stdin")
	d.flags.add(cmd)
	d.kubeconfig.add(cmd)
	enrolmentFlags(cmd, &d.enrolment, "the host name", "the manifest's, else none")
	return cmd
}

// checkStdin refuses to read two things from it.
func (d *deployment) checkStdin() error {
	const connectFirst = `first run "dnsfloor cluster bootstrap" and "dnsfloor connect --kubeconfig -"`
	switch {
	case d.manifest.path == stdin && d.kubeconfig.path == stdin:
		return errors.New("only one of --manifest and --kubeconfig can be stdin; " + connectFirst)
	case d.flags.nodesFrom == stdin && d.kubeconfig.path == stdin:
		return errors.New("only one of --nodes-from and --kubeconfig can be stdin; " + connectFirst)
	case d.flags.nodesFrom == stdin && d.manifest.path == stdin:
		return errors.New(`only one of --nodes-from and --manifest can be stdin; give the manifest as a file, or first run "dnsfloor node import -"`)
	default:
		return nil
	}
}

func (d *deployment) deploy(ctx context.Context, s *steps) (err error) {
	if d.given, err = d.manifest.read(ctx, d.app); err != nil {
		return err
	}
	var request api.Deploy
	if request.Resize, err = d.flags.request(ctx, d.app); err != nil {
		return err
	}
	server, err := ask(ctx, d.app, api.GetServer)
	if err != nil {
		return err
	}
	dns, err := d.currentDNS(ctx, server)
	if err != nil {
		return err
	}
	if d.given != nil {
		request.Manifest, dns = string(d.manifest.text), d.given.DNS
	}

	if server.Connection != nil && refersTo(dns, server.Connection.Target) && !d.outgrows(*server.Connection) && !d.needsAdministrator(ctx, request) {
		err = d.skipSetUp(ctx, s, server)
	} else if err = d.setUp(ctx, s, server, dns, request); request.DryRun {
		return err
	}
	if err != nil {
		return err
	}
	if err := delegate(ctx, s, "Size DNS", api.PostDeploy, request); err != nil {
		return err
	}
	if request.TakeOver && !request.DryRun && d.operator != nil {
		return d.removePredecessors(ctx, *d.operator, s.progress)
	}
	return nil
}

// outgrows reports whether the manifest asks for more replicas than the account may set, and a kubeconfig is at hand to raise that limit.
func (d *deployment) outgrows(c intent.Connection) bool {
	return d.given != nil && d.kubeconfig.given() && c.MaxReplicas > 0 && plan.AccountMaxReplicas(d.given.Policy.Policy, 0) > c.MaxReplicas
}

func (d *deployment) skipSetUp(ctx context.Context, s *steps, server api.Server) error {
	if d.kubeconfig.given() {
		operator, err := d.kubeconfig.load(ctx, d.app)
		if err != nil {
			return err
		}
		d.operator = &operator
		ctx, cancel := context.WithTimeout(ctx, d.readLimit)
		defer cancel()
		// The daemon needs no kubeconfig, so one that leads nowhere is no obstacle.
		connected := intent.Intent{Cluster: server.Cluster, Credential: &intent.Credential{Connection: *server.Connection}}
		if elsewhere, err := operator.IsElsewhere(ctx, connected); err == nil && elsewhere {
			return fmt.Errorf(`cannot deploy to %s: the daemon is connected to another cluster, at %s; to move, run "dnsfloor release" and "dnsfloor connect"`,
				operator.Config.Host, server.Connection.Server)
		}
	}
	d.skipBootstrap(s, server)
	s.end(connectStep, api.StepSkipped, "already connected to "+server.Connection.Server)
	return nil
}

func (d *deployment) skipBootstrap(s *steps, server api.Server) {
	detail := server.Member + " is already a member of one"
	if d.enrolment.Roles != nil {
		detail += `, so --role was not used; "dnsfloor node set" changes roles`
	}
	s.end(bootstrapStep, api.StepSkipped, detail)
}

// setUp bootstraps and connects, once a preview has shown that the whole deploy would be accepted.
// In a dry run, the preview stands in for the daemon, which cannot see Kubernetes yet.
func (d *deployment) setUp(ctx context.Context, s *steps, server api.Server, dns manifest.DNS, request api.Deploy) error {
	if err := refuseSecondTarget(server, dns); err != nil {
		return err
	}
	operator, err := d.kubeconfig.load(ctx, d.app)
	if err != nil {
		return err
	}
	d.operator = &operator
	intent, err := d.intent(ctx, server)
	if err != nil {
		return err
	}
	// No spinner here: the kubeconfig's exec plugin may ask for a password.
	preview, err := d.preview(ctx, operator, intent, dns, request)
	if err := s.finish(checkStep, fmt.Sprintf("found %s at %s", preview.Target, operator.Config.Host), err); err != nil {
		return err
	}

	switch {
	case server.Member != "":
		d.skipBootstrap(s, server)
	case request.DryRun:
		s.end(bootstrapStep, api.StepPlanned, "as "+intent.Nodes[0].Name)
	default:
		if err := s.do(bootstrapStep, func(*console.Activity) (string, error) {
			member, err := tell(ctx, d.app, api.PostBootstrap, d.enrolment)
			return "as " + describe(member), err
		}); err != nil {
			return err
		}
	}

	if request.DryRun {
		s.end(connectStep, api.StepPlanned, "with an account that can "+account.Powers(preview.Target))
		return s.adopt(preview)
	}
	return s.do(connectStep, func(*console.Activity) (string, error) {
		connection, err := d.connect(ctx, operator, preview.Target, d.given)
		return "as " + accountOf(connection), err
	})
}

func (d *deployment) preview(ctx context.Context, operator account.Operator, intent intent.Intent, dns manifest.DNS, request api.Deploy) (api.Outcome, error) {
	ctx, cancel := d.boundKubernetes(ctx)
	defer cancel()
	target, err := operator.Check(ctx, intent, dns)
	if err != nil {
		return api.Outcome{}, err
	}
	request.DryRun, intent.Credential = true, nil // The account is about to be replaced.
	return controller.Preview(ctx, operator, intent, target, request)
}

// intent returns the daemon's intent, or the one that it would have after a bootstrap.
func (d *deployment) intent(ctx context.Context, server api.Server) (intent.Intent, error) {
	if server.Member != "" {
		return d.connectedIntent(ctx)
	}
	name, err := api.NameOrHostName(d.enrolment.Name)
	if err != nil {
		return intent.Intent{}, err
	}
	return intent.Intent{}.WithMember(name, d.enrolment.Own())
}
