package daemon

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func (d *daemon) release(r *http.Request, asked api.Release) (api.Outcome, error) {
	ctx := r.Context()
	s, before, err := d.begin(ctx)
	if err != nil {
		return api.Outcome{}, err
	}
	defer s.commands.begin()()
	decide := func(in plan.Intent) (p plan.Plan, err error) {
		occasion := plan.Occasion{Now: time.Now(), Command: true, Confirmed: true, AllowShrink: asked.AllowShrink}
		err = s.mirror.View(func(seen plan.Observation) { p = plan.Release(in, seen, occasion, asked.Restore) })
		return p, err
	}
	// Storing the release raises the generation, and the draft should show what follows from that.
	supposed := before
	if before.Sizing != nil {
		supposed.Version.Generation++
	}
	drafted, err := decide(supposed)
	if err != nil {
		return api.Outcome{}, unreachable(err)
	}
	if drafted.Refusal != nil {
		return api.Outcome{}, fmt.Errorf("cannot release: %w", *drafted.Refusal)
	}

	recording := []api.Step{step("Stop managing "+s.mirror.Target().String(), before.Sizing != nil, "", "it is not managed")}
	outcome := api.Outcome{
		Target: s.mirror.Target(), Floor: drafted.Floor, Findings: listed(drafted.Findings),
		Steps: slices.Concat(recording, actionSteps(drafted.Actions)),
	}
	if asked.DryRun {
		return planned(outcome), nil
	}
	if _, err := d.cluster.Update(ctx, d.operator(), "release", func(in plan.Intent) (plan.Intent, error) {
		in.Sizing = nil
		return in, nil
	}); err != nil {
		return api.Outcome{}, err
	}
	last, taken, err := s.carryOut(ctx, func(in plan.Intent) (plan.Plan, error) {
		if in.Sizing != nil {
			return plan.Plan{}, errors.New("DNS was deployed again meanwhile")
		}
		in.Sizing = before.Sizing // Without it, the memory last seen could not stand in for a lost annotation.
		return decide(in)
	})
	if err != nil {
		return failed(outcome, recording, taken, err), nil
	}
	outcome.Steps, outcome.Findings = slices.Concat(recording, actionSteps(taken)), listed(last.Findings)
	return outcome, nil
}
