package kube

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// retryForbiddenAfter is how long plans do without a write that was forbidden.
const retryForbiddenAfter = time.Minute

// ErrForbidden means that the account lacks the right to a write that the floor does not need. Plan again, and the plan leaves it out.
var ErrForbidden = errors.New("dnsfloor's account may not do that")

// lacksRight tells a refusal by the authorizer from one by admission, which has a remedy of its own.
var lacksRight = regexp.MustCompile(`cannot \w+ resource`)

// noteForbidden passes on the outcome of a write, as ErrForbidden where plans can do without that write.
func (m *Mirror) noteForbidden(write plan.Write, err error) error {
	if !apierrors.IsForbidden(err) || !lacksRight.MatchString(err.Error()) {
		return err
	}
	switch write.(type) {
	case plan.CreateBudget, plan.PatchBudget, plan.DeleteBudget:
		m.setBudgetForbidden(true)
		time.AfterFunc(retryForbiddenAfter, func() { m.setBudgetForbidden(false) })
		return fmt.Errorf("%w: %w", ErrForbidden, err)
	default:
		return err
	}
}

func (m *Mirror) setBudgetForbidden(forbidden bool) {
	m.update(func() bool {
		m.budgetForbidden = forbidden
		return true
	})
}

// forbidden lists what the account is known to lack.
func (m *Mirror) forbidden() (lacks []plan.Access) {
	for _, f := range m.feeds() {
		if f.state().forbidden && !slices.Contains(lacks, f.access()) {
			lacks = append(lacks, f.access())
		}
	}
	if m.budgetForbidden {
		lacks = append(lacks, plan.WriteBudget)
	}
	return lacks
}
