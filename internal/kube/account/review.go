package account

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/client"
	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
)

const (
	// revision rises whenever a release changes the policies. It is ordered, where a digest is
	// not, so that a member that is yet to be upgraded does not ask for its older policies back.
	revision           = 1
	revisionAnnotation = intent.AnnotationPrefix + "revision"
)

// Outdated compares the account, as which the client acts, with the one that Connect would make
// now. It goes by the same lists of rights and policies, so whatever joins them is noticed too.
func Outdated(ctx context.Context, kubernetes *client.Client, cluster string, connection intent.Connection) ([]finding.Finding, error) {
	g := grant{Connection: connection, cluster: cluster}
	var err error
	if g.mutatingVersion, err = mutatingVersion(ctx, kubernetes); err != nil {
		return nil, fmt.Errorf("cannot ask which admission policies Kubernetes has: %w", err)
	}
	missing, err := rights.Missing(ctx, kubernetes, g.rights())
	if err != nil {
		return nil, fmt.Errorf("cannot ask about the account's rights: %w", err)
	}
	var stale []string
	for _, policy := range g.policies() {
		current, err := isCurrent(ctx, kubernetes, policy.ref())
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", policy.ref(), err)
		}
		if !current && !slices.Contains(stale, policy.kind.name) {
			stale = append(stale, policy.kind.name)
		}
	}

	var additions []string
	if len(missing) > 0 {
		additions = append(additions, "the right to "+strings.Join(missing, ", "))
	}
	if len(stale) > 0 {
		additions = append(additions, "this release's "+strings.Join(stale, ", "))
	}
	if len(additions) == 0 {
		return nil, nil
	}
	return []finding.Finding{finding.AccountOutdated.New("dnsfloor's account lacks part of what this release would give it",
		`run "dnsfloor connect", which adds `+strings.Join(additions, "; and "))}, nil
}

// isCurrent is false too for a policy that the account may not read, since a current account may.
func isCurrent(ctx context.Context, kubernetes *client.Client, policy ref) (bool, error) {
	body, err := kubernetes.Get(ctx, path.Join(policy.kind.path(), policy.name))
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return false, nil
	}
	var found metav1.PartialObjectMetadata
	if err == nil {
		err = json.Unmarshal(body, &found)
	}
	written, _ := strconv.Atoi(found.Annotations[revisionAnnotation]) // Without one it is older than any.
	return written >= revision, err
}

// Unconfined has the account, as which the client acts, try in a dry run what it must never do: change the pod template.
func Unconfined(ctx context.Context, kubernetes *client.Client, target intent.Target) ([]finding.Finding, error) {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, intent.AnnotationPrefix+"canary", rand.String(8))
	dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := kubernetes.Deployments(target.Namespace).Patch(ctx, target.Deployment, types.MergePatchType, patch, dryRun)
	switch {
	case err == nil:
		return []finding.Finding{finding.AccountUnconfined.New(
			fmt.Sprintf("dnsfloor's token may change the pod template of %s: a dry run of that passed its admission policy", target),
			`run "dnsfloor connect", which restores the policy and replaces the token`)}, nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsNotFound(err):
		return nil, nil
	}
	return nil, fmt.Errorf("cannot try the admission policy: %w", err)
}
