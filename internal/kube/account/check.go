package account

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// oldestKubernetes is the first version in which ValidatingAdmissionPolicy is stable.
const oldestKubernetes = "1.30"

// Check finds DNS, and says why Connect would fail, as far as that can be known without writing.
//
// The kubeconfig's proxy-url serves the CLI alone. The daemon dials the API
// servers directly, and it is the daemon that proves a new credential.
func (o Operator) Check(ctx context.Context, in intent.Intent, dns manifest.DNS) (target intent.Target, err error) {
	if target, err = o.FindTarget(ctx, dns); err == nil {
		_, _, err = o.planGrant(ctx, in, target)
	}
	return target, err
}

// planGrant makes sure that an account for the target can and may be made, and returns it with the Deployment that shapes it.
func (o *Operator) planGrant(ctx context.Context, in intent.Intent, target intent.Target) (g grant, dns *appsv1.Deployment, err error) {
	if err := o.discover(ctx); err != nil {
		return g, nil, err
	}
	if dns, err = o.deployment(ctx, target); err != nil {
		return g, nil, err
	}
	g = grant{cluster: in.Cluster, selector: *dns.Spec.Selector, resourceVersion: dns.ResourceVersion, mutatingVersion: o.mutatingVersion}
	g.Target, g.Account = target, accountName(in.Cluster, target)
	if g.AutoscalerNamespaces, err = o.AutoscalerNamespaces(ctx, target); err != nil {
		return g, nil, err
	}
	// RBAC lets nobody grant a right that they do not hold.
	needed := slices.Concat(o.rightsOverKinds("get", "list", "create", "patch", "delete"), g.rights())
	if err := o.checkRights(ctx, "make dnsfloor's account", needed); err != nil {
		return g, nil, err
	}
	seen, err := o.observe(ctx, target)
	if err != nil {
		return g, nil, err
	}
	if err := o.checkKubernetes(ctx, in); err != nil {
		return g, nil, err
	}
	g.Rival, _ = seen.Rival(in)
	if g.KubernetesUID, err = o.kubernetesUID(ctx); err != nil {
		return g, nil, err
	}
	g.MaxReplicas, err = o.maxReplicas(ctx, in, seen)
	return g, dns, err
}

// checkKubernetes refuses to take a daemon that manages DNS to another Kubernetes.
func (o Operator) checkKubernetes(ctx context.Context, in intent.Intent) error {
	elsewhere, err := o.IsElsewhere(ctx, in)
	if err != nil {
		return err
	}
	if elsewhere && in.Sizing != nil {
		return fmt.Errorf("cannot connect to %s: dnsfloor manages %s in another Kubernetes cluster, at %s; choose that one with --kubeconfig or --context, "+
			`or to move, first run "dnsfloor release" and "dnsfloor disconnect", or "dnsfloor disconnect --forget" if it is gone`,
			o.Config.Host, in.Sizing.Target, in.Credential.Server)
	}
	return nil
}

// maxReplicas leaves room for the policy's floors, and for putting back the counts that are there or were first found.
func (o Operator) maxReplicas(ctx context.Context, in intent.Intent, seen plan.Snapshot) (int, error) {
	nodes, err := o.list(ctx, []kind{nodeKind}, metav1.ListOptions{ResourceVersion: "0"})
	memory, _ := seen.Memory()
	floors := plan.AccountMaxReplicas(in.Settings().Policy.Policy, len(nodes))
	return max(floors, seen.Replicas(), seen.CurrentFloor(), memory.Original.Replicas, memory.Original.Min), err
}

func (o Operator) checkVersion(ctx context.Context) error {
	body, err := o.Client.RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return o.cannot("ask for the version of Kubernetes", err)
	}
	var info apiversion.Info
	_ = json.Unmarshal(body, &info) // what is not JSON has no version either
	running, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return fmt.Errorf("cannot use %s: it is not a Kubernetes API server; check the kubeconfig's server", o.Config.Host)
	}
	if running.LessThan(version.MustParseGeneric(oldestKubernetes)) {
		return fmt.Errorf("cannot use Kubernetes %s: it has no admission policies to confine dnsfloor's account; upgrade to %s or newer",
			running, oldestKubernetes)
	}
	return nil
}

func (o Operator) checkRights(ctx context.Context, action string, needed []rights.Right) error {
	missing, err := rights.Missing(ctx, o.Client.AuthorizationV1(), needed)
	if err != nil {
		return o.cannot(action, err)
	}
	if len(missing) > 0 {
		return fmt.Errorf("cannot %s: the kubeconfig's user may not %s; %s", action, missing[0], useAdministrator)
	}
	return nil
}
