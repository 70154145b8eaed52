package account

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// oldestKubernetes is the first release in which ValidatingAdmissionPolicy is stable.
const oldestKubernetes = "1.30"

// Check says why Connect would fail, as far as that can be known without writing.
//
// The kubeconfig's proxy-url serves the CLI alone. The daemon dials the API
// servers directly, and it is the daemon that proves a new credential.
func Check(ctx context.Context, config *rest.Config, target plan.Target) error {
	o, err := discover(ctx, config)
	if err != nil {
		return err
	}
	_, _, err = o.survey(ctx, target)
	return err
}

// survey makes sure that an account for the target can be made, and returns what shapes it.
func (o operator) survey(ctx context.Context, target plan.Target) (plan.Connection, *appsv1.Deployment, error) {
	deployment, err := o.deployment(ctx, target)
	if err != nil {
		return plan.Connection{}, nil, err
	}
	autoscalers, err := o.autoscalers(ctx, target)
	if err != nil {
		return plan.Connection{}, nil, err
	}
	connection := plan.Connection{Target: target}
	for _, autoscaler := range autoscalers {
		if autoscaler.Namespace != target.Namespace && !slices.Contains(connection.AutoscalerNamespaces, autoscaler.Namespace) {
			connection.AutoscalerNamespaces = append(connection.AutoscalerNamespaces, autoscaler.Namespace)
		}
	}
	// RBAC lets nobody grant a right that they do not hold.
	needed := slices.Concat(
		o.rightsOverKinds("get", "list", "create", "patch", "delete"),
		rights.ToSize(connection),
		rights.ToElect(target.Namespace, ""),
	)
	return connection, deployment, o.checkRights(ctx, "make dnsfloor's account", needed)
}

func (o operator) checkVersion(ctx context.Context) error {
	body, err := o.client.Get(ctx, "/version")
	if err != nil {
		return o.cannot("ask for the version of Kubernetes", err)
	}
	var info apiversion.Info
	_ = json.Unmarshal(body, &info) // what is not JSON has no version either
	running, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return fmt.Errorf("cannot use %s: it is not a Kubernetes API server; check the kubeconfig's server", o.config.Host)
	}
	if running.LessThan(version.MustParseGeneric(oldestKubernetes)) {
		return fmt.Errorf("cannot use Kubernetes %s: it has no admission policies to confine dnsfloor's account; upgrade to %s or newer",
			running, oldestKubernetes)
	}
	return nil
}

func (o operator) checkRights(ctx context.Context, action string, needed []rights.Right) error {
	// For an administrator, one question spares dozens.
	missing, err := rights.FirstMissing(ctx, o.client, []rights.Right{{Verbs: []string{"*"}, Group: "*", Resource: "*"}})
	if missing != "" {
		missing, err = rights.FirstMissing(ctx, o.client, needed)
	}
	if err != nil {
		return o.cannot(action, err)
	}
	if missing != "" {
		return fmt.Errorf("cannot %s: the kubeconfig's user may not %s; %s", action, missing, useAdministrator)
	}
	return nil
}
