package account

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/client"
)

// mutationHint follows the policy's refusal of anything that dnsfloor itself would never send.
const mutationHint = "; a mutating webhook or policy may have changed the write"

// Explain turns the policy's refusal of a write into a finding that names the webhooks and policies that
// may have changed it, since Kubernetes does not say which did. It returns any other error as it is.
func Explain(ctx context.Context, kubernetes *client.Client, connection intent.Connection, failure error) error {
	refusal, refused := errors.AsType[*apierrors.StatusError](failure)
	if !refused || refusal.ErrStatus.Details == nil {
		return failure
	}
	cause, _, hinted := strings.Cut(failure.Error(), mutationHint)
	if !hinted {
		return failure
	}
	names := mutators(ctx, kubernetes, refusal.ErrStatus.Details.Group, refusal.ErrStatus.Details.Kind)
	if len(names) == 0 {
		return failure
	}
	return finding.WriteFailed.New(cause, fmt.Sprintf("exempt the user %s from whichever of these changes the write: %s",
		serviceAccountUser(connection.Target.Namespace, connection.Account), strings.Join(names, ", ")))
}

// mutators names the webhooks, and the policies other than dnsfloor's, that have a rule for a resource.
func mutators(ctx context.Context, kubernetes *client.Client, group, resource string) (names []string) {
	list := func(k kind, into any) {
		if body, err := kubernetes.Get(ctx, k.path()); err == nil {
			_ = json.Unmarshal(body, into) // What cannot be read goes unnamed.
		}
	}
	covers := func(rule admissionv1.RuleWithOperations) bool {
		return slices.ContainsFunc(rule.APIGroups, func(g string) bool { return g == "*" || g == group }) &&
			slices.ContainsFunc(rule.Resources, func(path string) bool {
				r, _, _ := strings.Cut(path, "/")
				return r == "*" || r == resource
			})
	}

	var configurations admissionv1.MutatingWebhookConfigurationList
	list(webhooksKind, &configurations)
	for _, configuration := range configurations.Items {
		for _, webhook := range configuration.Webhooks {
			if slices.ContainsFunc(webhook.Rules, covers) {
				names = append(names, fmt.Sprintf("webhook %s of %s %s", webhook.Name, webhooksKind.name, configuration.Name))
			}
		}
	}

	version, _ := mutatingVersion(ctx, kubernetes)
	if version == "" {
		return names
	}
	var policies admissionv1.MutatingAdmissionPolicyList
	list(mutatingPolicyKind(version), &policies)
	for _, policy := range policies.Items {
		if match := policy.Spec.MatchConstraints; match != nil && !metav1.HasLabel(policy.ObjectMeta, ClusterLabel) &&
			slices.ContainsFunc(match.ResourceRules, func(r admissionv1.NamedRuleWithOperations) bool { return covers(r.RuleWithOperations) }) {
			names = append(names, mutatingPolicyKind(version).name+" "+policy.Name)
		}
	}
	return names
}
