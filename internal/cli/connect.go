package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	lxd "github.com/canonical/lxd/shared/api"
	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/kube/account"
)

func (a *app) connectCommand() *cobra.Command {
	var (
		kubeconfig kubeconfigFlags
		chosen     manifest.DNS
	)
	cmd := &cobra.Command{
		Use:   "connect",
		Short: "Give the daemon its own narrow account in Kubernetes",
		Long: `Use your kubeconfig, which is never stored, to make a service account for the
members. It can size DNS and take its pods out of service, and reads no Secret.

Run it again to replace the token and bring the account up to date. After
"dnsfloor backup restore" it also takes DNS over from the old members.`,
		Example: `  dnsfloor connect --context production --namespace dns
  sudo k8s config | sudo dnsfloor connect --kubeconfig -`,
		RunE: a.run(func(ctx context.Context, _ []string) error { return a.connectTo(ctx, kubeconfig, chosen) }),
	}
	kubeconfig.add(cmd)
	textFlag(cmd, &chosen.Namespace, "namespace", "the `namespace` of the DNS Deployment (default the one in use)")
	textFlag(cmd, &chosen.Deployment, "deployment", "the `name` of the DNS Deployment (default the one in use, else found by its label)")
	return cmd
}

func (a *app) connectTo(ctx context.Context, kubeconfig kubeconfigFlags, chosen manifest.DNS) error {
	server, err := a.member(ctx, "connect")
	if err != nil {
		return err
	}
	dns, err := a.currentDNS(ctx, server)
	if err != nil {
		return err
	}
	if chosen.Namespace != "" && chosen.Namespace != dns.Namespace {
		dns = chosen
	}
	dns.Deployment = cmp.Or(chosen.Deployment, dns.Deployment)
	if err := refuseSecondTarget(server, dns); err != nil {
		return err
	}
	operator, err := kubeconfig.load(ctx, a)
	if err != nil {
		return err
	}
	in, err := a.connectedIntent(ctx)
	if err != nil {
		return err
	}
	checking, cancel := a.boundKubernetes(ctx)
	defer cancel()
	target, err := operator.Check(checking, in, dns)
	if err != nil {
		return err
	}
	if err := operator.CheckNotLeftBehind(checking, in, target); errors.Is(err, account.ErrRecovered) {
		return fmt.Errorf(`cannot connect: %w or, if it is gone, run "dnsfloor deploy --take-over" here`, err)
	} else if err != nil {
		return err
	}

	activity := a.status.Start(connectStep)
	connection, err := a.connect(ctx, operator, target, nil)
	activity.Stop()
	if err != nil {
		return err
	}
	a.out.Linef("Connected to %s as %s, which can %s.", connection.Server, accountOf(connection), account.Powers(connection.Target))
	if in.Sizing != nil && in.Sizing.Restored && in.Sizing.Target == target && connection.Rival != (intent.Owner{}) {
		if err := a.takeOverAfterRestore(ctx, operator, connection); err != nil {
			return err
		}
	}
	if err := a.removePredecessors(ctx, operator, a.out); err != nil {
		return err
	}
	if server.Managed == nil {
		a.hint(`Next: "dnsfloor resize" sizes DNS for the recorded nodes.`)
	}
	return nil
}

// connect makes the account and hands its token to the daemon. The account also suits next, a manifest that is about to be stored.
func (a *app) connect(ctx context.Context, operator account.Operator, target intent.Target, next *manifest.Manifest) (connection intent.Connection, err error) {
	in, err := a.connectedIntent(ctx)
	if err != nil {
		return connection, err
	}
	in.Manifest = cmp.Or(next, in.Manifest)
	// Connect sets its own limit, which allows for its many requests to a slow API server.
	err = operator.Connect(ctx, in, target, func(credential intent.Credential) (err error) {
		connection, err = tell(ctx, a, api.PutCredential, credential)
		return err
	})
	if old := in.Credential; err == nil && old != nil && old.KubernetesUID != "" && old.KubernetesUID != connection.KubernetesUID {
		a.warn(`the old token is still valid in the cluster at %s; revoke it there with "kubectl delete validatingadmissionpolicy %s"`, old.Server, old.Account)
	}
	return connection, err
}

// connectedIntent is the daemon's intent with its connection, and of course without its token.
func (a *app) connectedIntent(ctx context.Context) (intent.Intent, error) {
	server, err := a.member(ctx, "connect")
	if err != nil {
		return intent.Intent{}, err
	}
	in, err := ask(ctx, a, api.GetIntent)
	if server.Connection != nil {
		in.Credential = &intent.Credential{Connection: *server.Connection}
	}
	return in, err
}

// removePredecessors removes the accounts of the dnsfloor clusters that have lost DNS, and says so.
func (a *app) removePredecessors(ctx context.Context, operator account.Operator, out *console.Console) error {
	in, err := a.connectedIntent(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := a.boundKubernetes(ctx)
	defer cancel()
	removed, err := operator.RemovePredecessors(ctx, in)
	for _, cluster := range removed {
		out.Linef("Removed the account of the dnsfloor cluster %s, which no longer manages DNS.", cluster)
	}
	return err
}

// currentDNS is where DNS is when a command does not say.
func (a *app) currentDNS(ctx context.Context, server api.Server) (manifest.DNS, error) {
	switch {
	case server.Connection != nil:
		return dnsOf(server.Connection.Target), nil
	case server.Managed != nil:
		return dnsOf(*server.Managed), nil
	case server.Member == "":
		return manifest.Default().DNS, nil
	}
	stored, err := ask(ctx, a, api.GetManifest)
	return stored.DNS, err
}

func dnsOf(target intent.Target) manifest.DNS {
	return manifest.DNS{Namespace: target.Namespace, Deployment: target.Deployment}
}

func refersTo(dns manifest.DNS, target intent.Target) bool {
	return dns.Namespace == target.Namespace && cmp.Or(dns.Deployment, target.Deployment) == target.Deployment
}

func refuseSecondTarget(server api.Server, dns manifest.DNS) error {
	if server.Managed == nil || server.Connection == nil || refersTo(dns, *server.Managed) {
		return nil
	}
	wanted := "DNS in " + dns.Namespace
	if dns.Deployment != "" {
		wanted = dns.Namespace + "/" + dns.Deployment
	}
	return fmt.Errorf(`cannot turn to %s while managing %s; name that one, or run "dnsfloor release" first`, wanted, server.Managed)
}

func (a *app) boundKubernetes(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, a.writeLimit, fmt.Errorf("no result from Kubernetes in %s", a.writeLimit))
}

func accountOf(c intent.Connection) string {
	return "the service account " + c.Target.Namespace + "/" + c.Account
}

// needsAdministrator reports whether a take-over must connect again first: the daemon's token is from before the other owner took DNS, or was revoked.
func (d *deployment) needsAdministrator(ctx context.Context, request api.Deploy) bool {
	if !request.TakeOver {
		return false
	}
	request.DryRun = true
	_, err := tell(ctx, d.app, api.PostDeploy, request)
	if !lxd.StatusErrorCheck(err, http.StatusServiceUnavailable) {
		return lxd.StatusErrorCheck(err, http.StatusForbidden)
	}
	// Without quorum, a new token could not be stored.
	status, err := ask(ctx, d.app, api.GetStatus)
	return err == nil && status.Quorum
}

// takeOverAfterRestore takes DNS over for a restored dnsfloor cluster, unless its owner still runs.
func (a *app) takeOverAfterRestore(ctx context.Context, operator account.Operator, connection intent.Connection) error {
	owner := connection.Rival.Cluster
	waiting, cancel := a.boundKubernetes(ctx)
	defer cancel()
	activity := a.status.Start("Wait for the old members' Lease to lapse")
	holder, err := operator.AwaitLapse(waiting, connection.Target.Namespace, owner)
	activity.Stop()
	if err != nil {
		return err
	}
	if holder != "" {
		return fmt.Errorf(`cannot take over %s: the member %s of the dnsfloor cluster %s still renews its Lease; `+
			`stop its members and connect again, or overrule them with "dnsfloor deploy --take-over"`, connection.Target, holder, owner)
	}

	outcome, err := tell(ctx, a, api.PostTakeOver, api.Nothing{})
	if err != nil {
		return fmt.Errorf(`%w; then run "dnsfloor connect" again`, err)
	}
	for _, step := range outcome.Steps {
		if step.Status == api.StepFailed {
			return fmt.Errorf(`cannot take over: %s: %s; run "dnsfloor status"`, step.Name, step.Detail)
		}
	}
	if outcome.Standby {
		a.warn(`cluster-proportional-autoscaler sizes %s, so nothing was taken over; once it has stopped, run "dnsfloor connect" again`, outcome.Target)
		return nil
	}
	a.out.Linef("Took over %s from the dnsfloor cluster %s, with a floor of %d.", outcome.Target, owner, outcome.Floor)
	return nil
}
