package plan

import (
	"fmt"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// budget keeps one PodDisruptionBudget over the pods, and never a second: two make every eviction fail.
func (p *planner) budget(s sizing) []Action {
	floor := min(max(p.Floor, s.memory.Wrote), s.value) // It falls when the floor in force does, and no sooner.
	own, others := p.seen.ownBudget(), p.seen.foreignBudgets()
	if len(others) > 1 {
		p.find(SeveralBudgets.Finding(
			fmt.Sprintf("PodDisruptionBudgets %s and %s both select the DNS pods, so none can be evicted", others[0].Name, others[1].Name),
			"delete all but one"))
	}

	unwanted := ""
	switch {
	case !p.settings.Availability.DisruptionBudget:
		unwanted = "availability.disruption-budget is off"
	case len(others) > 0:
		unwanted = others[0].Name + " selects the same pods"
	case floor < 2:
		unwanted = "a budget over one replica would block drains"
	case own != nil && !equality.Semantic.DeepEqual(own.Spec.Selector, p.seen.Deployment.Spec.Selector):
		unwanted = "the Deployment selects other pods now"
	case own != nil && own.Spec.MaxUnavailable != nil:
		unwanted = "someone has given it maxUnavailable, which rules out minAvailable"
	}

	minAvailable := intstr.FromInt(floor / 2)
	what, to := p.seen.budgetName(), "minAvailable "+minAvailable.String()
	why := fmt.Sprintf("half the floor of %d", floor)
	switch {
	case unwanted != "":
		return p.seen.deleteOwnBudget(unwanted)
	case own == nil:
		if !s.moves() {
			p.askToConfirm() // It may be gone because of a release that this member has not heard of.
		}
		return []Action{{
			Kind: BudgetChanged, Summary: "Create " + what + " with " + to, Change: Change{What: what, To: to, Why: why},
			Write: CreateBudget{Budget: &policyv1.PodDisruptionBudget{
				ObjectMeta: p.seen.ownMeta(),
				Spec: policyv1.PodDisruptionBudgetSpec{
					Selector:                   p.seen.Deployment.Spec.Selector,
					MinAvailable:               &minAvailable,
					UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
				},
			}},
		}}
	case own.Spec.MinAvailable == nil || *own.Spec.MinAvailable != minAvailable:
		return []Action{{
			Kind: BudgetChanged, Summary: "Give " + what + " " + to,
			Change: Change{What: what, From: "minAvailable " + own.Spec.MinAvailable.String(), To: to, Why: why},
			Write:  PatchBudget{ResourceVersion: own.ResourceVersion, MinAvailable: floor / 2},
		}}
	}
	return nil
}

func (o Observation) deleteOwnBudget(why string) []Action {
	own := o.ownBudget()
	if own == nil {
		return nil
	}
	return []Action{{
		Kind: BudgetChanged, Summary: "Delete " + o.budgetName(), Write: DeleteBudget{UID: own.UID},
		Change: Change{What: o.budgetName(), From: "minAvailable " + own.Spec.MinAvailable.String(), Why: why},
	}}
}

func (o Observation) budgetName() string {
	return "PodDisruptionBudget " + o.Target.Namespace + "/" + o.Target.OwnName()
}

func (o Observation) foreignBudgets() []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(o.selectingBudgets(), func(b *policyv1.PodDisruptionBudget) bool { return o.owns(b) })
}

func (o Observation) selectingBudgets() []*policyv1.PodDisruptionBudget {
	return slices.DeleteFunc(slices.Clone(o.Budgets), func(b *policyv1.PodDisruptionBudget) bool {
		return !selects(b.Spec.Selector, o.Deployment.Spec.Template.Labels)
	})
}
