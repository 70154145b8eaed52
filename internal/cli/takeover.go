package cli

import (
	"context"
	"fmt"
	"net/http"

	lxd "github.com/canonical/lxd/shared/api"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/account"
)

// needsAdministrator reports whether a take-over must connect again first: the daemon's token is from before the rival's claim, or was revoked.
func (d *deployment) needsAdministrator(ctx context.Context, request api.Deploy) bool {
	if !request.TakeOver {
		return false
	}
	request.DryRun = true
	_, err := tell(ctx, d.app, (*api.Client).Deploy, request)
	if !lxd.StatusErrorCheck(err, http.StatusServiceUnavailable) {
		return lxd.StatusErrorCheck(err, http.StatusForbidden)
	}
	// Without quorum, a new token could not be stored.
	status, err := ask(ctx, d.app, (*api.Client).Status)
	return err == nil && status.Quorum
}

// takeOverAfterRestore claims DNS for a restored cluster, unless the one that holds it still runs.
func (a *app) takeOverAfterRestore(ctx context.Context, config *rest.Config, connection intent.Connection) error {
	rival := connection.Rival.Cluster
	waiting, cancel := a.boundKubernetes(ctx)
	defer cancel()
	activity := a.status.Start("Wait for the old cluster's Lease to lapse")
	holder, err := account.AwaitLapse(waiting, config, connection.Target.Namespace, rival)
	activity.Stop()
	if err != nil {
		return err
	}
	if holder != "" {
		return fmt.Errorf(`cannot take over %s: the member %s of the dnsfloor cluster %s still renews its Lease; `+
			`stop that cluster's members and connect again, or overrule them with "dnsfloor deploy --take-over"`, connection.Target, holder, rival)
	}

	outcome, err := within(ctx, a, a.writeLimit, (*api.Client).TakeOver)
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
	a.out.Linef("Took over %s from the dnsfloor cluster %s, with a floor of %d.", outcome.Target, rival, outcome.Floor)
	return nil
}
