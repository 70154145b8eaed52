package daemon

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func (d *daemon) deploy(r *http.Request, asked api.Deploy) (api.Outcome, error) {
	o, err := deployOrder(asked)
	if err != nil {
		return api.Outcome{}, err
	}
	return d.size(r.Context(), o)
}

func (d *daemon) resize(r *http.Request, asked api.Resize) (api.Outcome, error) {
	return d.size(r.Context(), order{Resize: asked})
}

// begin returns the current intent and a session that sees Kubernetes as it is now.
func (d *daemon) begin(ctx context.Context) (*session, plan.Intent, error) {
	if _, err := d.cluster.Confirm(ctx); err != nil {
		return nil, plan.Intent{}, err
	}
	s, err := d.liveSession(ctx)
	in, _ := d.cluster.Intent()
	return s, in, err
}

// size stores what an order changes, and then makes Kubernetes agree.
func (d *daemon) size(ctx context.Context, o order) (api.Outcome, error) {
	s, in, err := d.begin(ctx)
	if err != nil {
		return api.Outcome{}, err
	}
	if o.DryRun {
		drafted, err := o.draft(s.mirror, in)
		return planned(drafted.outcome()), err
	}

	defer s.commands.begin()()
	var drafted draft
	if _, err := d.cluster.Update(ctx, d.operator(), o.name(), func(in plan.Intent) (_ plan.Intent, err error) {
		drafted, err = o.draft(s.mirror, in)
		return drafted.plan.Intent, err
	}); err != nil {
		return api.Outcome{}, err
	}

	last, taken, err := s.carryOut(ctx, func(in plan.Intent) (plan.Plan, error) {
		if in.Sizing == nil {
			return plan.Plan{}, errors.New("DNS was released meanwhile")
		}
		return decide(s.mirror, in, drafted.occasion)
	})
	if err != nil {
		return failed(drafted.outcome(), drafted.recording, taken, err), nil
	}
	overtaken := overtakenSteps(drafted.plan.Actions, taken, last.Findings)
	last.Actions, last.Advice = taken, drafted.plan.Advice
	drafted.plan = last
	return drafted.outcome(overtaken...), nil
}

// carryOut converges on a command's plans, each made from the database's intent.
func (s *session) carryOut(ctx context.Context, decide func(plan.Intent) (plan.Plan, error)) (plan.Plan, []plan.Action, error) {
	defer s.journal.flush(ctx)
	return s.converge(ctx, s.operator(), func() (plan.Plan, error) {
		in, err := s.cluster.Confirm(ctx)
		if err != nil {
			return plan.Plan{}, err
		}
		p, err := decide(in)
		if err == nil && p.Refusal != nil && !p.StandsBy() {
			err = *p.Refusal
		}
		return p, err
	})
}

// failed ends an outcome at the step that failed.
func failed(outcome api.Outcome, recording []api.Step, taken []plan.Action, err error) api.Outcome {
	last := api.Step{Name: "Size DNS", Status: api.StepFailed, Detail: err.Error()}
	if failure, ok := errors.AsType[*actionError](err); ok {
		last.Name, last.Detail = failure.action.Summary, failure.cause.Error()
	}
	outcome.Steps = append(slices.Concat(recording, actionSteps(taken)), last)
	return outcome
}

// overtakenSteps are the drafted changes that another writer came before, usually the acting member, or that were forbidden.
func overtakenSteps(drafted, taken []plan.Action, findings []plan.Finding) []api.Step {
	var steps []api.Step
	for _, action := range drafted {
		if action.Kind != plan.Bookkeeping && !slices.ContainsFunc(taken, func(a plan.Action) bool { return a.What == action.What }) {
			detail := "the acting member or another writer changed it first"
			if action.Kind == plan.BudgetChanged && slices.ContainsFunc(findings, func(f plan.Finding) bool { return f.Code == plan.AccountOutdated }) {
				detail = "dnsfloor's account lacks a right"
			}
			steps = append(steps, api.Step{Name: action.Summary, Status: api.StepSkipped, Detail: detail})
		}
	}
	return steps
}
