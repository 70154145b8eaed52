package plan

import (
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan/nodecache"
)

// MaxUnavailable is the budget. A share follows the real replicas, and Kubernetes
// rounds it up, so it blocks no drain even if it outlives dnsfloor and covers one replica.
const MaxUnavailable = "50%"

// budget is the step that keeps one PodDisruptionBudget over the pods, and never a second: two make every eviction fail.
func (p step) budget(replicas int, resizing bool) []Action {
	own, others := p.seen.ownBudget(), p.seen.foreignBudgets()
	if len(others) > 1 {
		p.report(finding.SeveralBudgets.New(
			fmt.Sprintf("PodDisruptionBudgets %s and %s both select the DNS pods, so none can be evicted", others[0].Name, others[1].Name)))
	}

	if !p.seen.May(WatchBudgets) || !p.seen.May(WriteBudget) {
		return nil
	}

	unwanted := ""
	switch {
	case !p.settings.Availability.DisruptionBudget:
		unwanted = "availability.disruption-budget is off"
	case len(others) > 0:
		unwanted = others[0].Name + " selects the same pods"
	case replicas < 2:
		unwanted = "one replica needs none"
	case p.nodes.Hosts < 2:
		unwanted = "only one Node can host DNS, and a budget would block its drain for good"
	case own != nil && !equality.Semantic.DeepEqual(own.Spec.Selector, p.seen.Deployment.Spec.Selector):
		unwanted = "the Deployment selects other pods now"
	}

	const to, why = "maxUnavailable " + MaxUnavailable, "so that a drain leaves half the pods"
	what, share := p.seen.budgetName(), intstr.FromString(MaxUnavailable)
	switch {
	case unwanted != "":
		return p.seen.deleteOwnBudget(BudgetPart, unwanted)
	case own == nil:
		if !resizing {
			p.askToConfirm() // It may be gone because of a release that this member has not heard of.
		}
		return []Action{{
			Kind: BudgetChanged, Part: BudgetPart, Summary: "Create " + what + " with " + to, Change: intent.Change{What: what, To: to, Why: why},
			Write: CreateBudget{Budget: &policyv1.PodDisruptionBudget{
				ObjectMeta: p.seen.ownMeta(),
				Spec: policyv1.PodDisruptionBudgetSpec{
					Selector:                   p.seen.Deployment.Spec.Selector,
					MaxUnavailable:             &share,
					UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
				},
			}},
		}}
	case own.Spec.MaxUnavailable == nil || *own.Spec.MaxUnavailable != share:
		return []Action{{
			Kind: BudgetChanged, Part: BudgetPart, Summary: "Give " + what + " " + to,
			Change: intent.Change{What: what, From: limitOf(own), To: to, Why: why},
			Write:  PatchBudget{ResourceVersion: own.ResourceVersion},
		}}
	}
	return nil
}

func (s Snapshot) deleteOwnBudget(part Part, why string) []Action {
	own := s.ownBudget()
	if own == nil || !s.May(WriteBudget) {
		return nil
	}
	return []Action{{
		Kind: BudgetChanged, Part: part, Summary: "Delete " + s.budgetName(), Write: DeleteBudget{UID: own.UID},
		Change: intent.Change{What: s.budgetName(), From: limitOf(own), Why: why},
	}}
}

func limitOf(budget *policyv1.PodDisruptionBudget) string {
	if budget.Spec.MaxUnavailable != nil {
		return "maxUnavailable " + budget.Spec.MaxUnavailable.String()
	}
	return "minAvailable " + budget.Spec.MinAvailable.String()
}

func (s Snapshot) budgetName() string {
	return "PodDisruptionBudget " + s.Target.Namespace + "/" + s.Target.OwnName()
}

func (s Snapshot) foreignBudgets() []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(s.selectingBudgets(), func(b *policyv1.PodDisruptionBudget) bool { return s.owns(b) })
}

func (s Snapshot) selectingBudgets() []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(s.Budgets), func(b *policyv1.PodDisruptionBudget) bool {
		return !nodecache.Selects(b.Spec.Selector, s.Deployment.Spec.Template.Labels)
	})
}
