package rights

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/kube/client"
)

// maxQuestions bounds the access reviews that are under way at once.
const maxQuestions = 16

// FirstMissing returns the first thing that the client may not do, such as
// "list pods in kube-system", or "" if it has all the rights. It writes nothing.
func FirstMissing(ctx context.Context, kubernetes *client.Client, rights []Right) (string, error) {
	// One question after another would outlast every timeout on a slow API server.
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(maxQuestions)
	missing := make([][]string, len(rights))
	for i, right := range rights {
		missing[i] = make([]string, len(right.Verbs))
		for j, verb := range right.Verbs {
			asking.Go(func() error {
				question := &authorizationv1.SelfSubjectAccessReview{}
				question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
					Verb: verb, Group: right.Group, Resource: right.Resource,
					Subresource: right.Subresource, Namespace: right.Namespace, Name: right.Name,
				}
				answer, err := kubernetes.AccessReviews().Create(ctx, question, metav1.CreateOptions{})
				if err == nil && !answer.Status.Allowed {
					missing[i][j] = right.describe(verb)
				}
				return err
			})
		}
	}
	if err := asking.Wait(); err != nil {
		return "", err
	}
	return cmp.Or(slices.Concat(missing...)...), nil
}

// Missing returns everything that the client may not do. It reads the client's rules once for each
// namespace, and asks singly only about what they do not spell out, so a whole account costs few requests.
func Missing(ctx context.Context, kubernetes *client.Client, rights []Right) (missing []string, err error) {
	rules := map[string][]authorizationv1.ResourceRule{}
	for _, right := range rights {
		// The rules of any namespace include those for the whole cluster.
		namespace := cmp.Or(right.Namespace, metav1.NamespaceDefault)
		if _, read := rules[namespace]; !read {
			question := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
			answer, err := kubernetes.RulesReviews().Create(ctx, question, metav1.CreateOptions{})
			if err != nil {
				return nil, err
			}
			rules[namespace] = answer.Status.ResourceRules
		}
		for _, verb := range right.Verbs {
			if slices.Contains(missing, right.describe(verb)) || right.spelledOut(verb, rules[namespace]) {
				continue
			}
			single := right
			single.Verbs = []string{verb}
			lack, err := FirstMissing(ctx, kubernetes, []Right{single})
			if err != nil {
				return nil, err
			}
			if lack != "" {
				missing = append(missing, lack)
			}
		}
	}
	return missing, nil
}

func (r Right) spelledOut(verb string, rules []authorizationv1.ResourceRule) bool {
	return slices.ContainsFunc(rules, func(rule authorizationv1.ResourceRule) bool {
		return slices.Contains(rule.Verbs, verb) && slices.Contains(rule.APIGroups, r.Group) && slices.Contains(rule.Resources, r.Path()) &&
			(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, r.Name))
	})
}

func (r Right) describe(verb string) string {
	if r.Namespace == "" {
		return fmt.Sprintf("%s %s", verb, r.Path())
	}
	return fmt.Sprintf("%s %s in %s", verb, r.Path(), r.Namespace)
}
