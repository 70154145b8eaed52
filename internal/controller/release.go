package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// Release stops managing DNS.
func (c *Controller) Release(ctx context.Context, asked api.Release) (api.Outcome, error) {
	conn, before, err := c.begin(ctx)
	if err != nil {
		return api.Outcome{}, err
	}
	defer conn.commands.begin()()
	decide := func(in intent.Intent) (p plan.Plan, err error) {
		request := plan.Request{Now: c.Clock.Now(), Command: true, Confirmed: true, AllowShrink: asked.AllowShrink}
		err = conn.view(func(seen plan.Snapshot) { p = plan.Release(in, seen, request, asked.Restore) })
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

	recording := []api.Step{step("Stop managing "+conn.mirror.Target().String(), before.Sizing != nil, "", "it is not managed")}
	outcome := api.Outcome{
		Target: conn.mirror.Target(), Floor: drafted.Floor, Findings: finding.Sorted(drafted.Findings),
		Steps: slices.Concat(recording, actionSteps(drafted.Actions)),
	}
	if asked.DryRun {
		return planned(outcome), nil
	}
	if _, err := c.Store.Update(ctx, c.Operator(), "release", func(in intent.Intent) (intent.Intent, error) {
		in.Sizing = nil
		return in, nil
	}); err != nil {
		return api.Outcome{}, err
	}
	last, taken, err := c.carryOut(ctx, conn, func(in intent.Intent) (plan.Plan, error) {
		if in.Sizing != nil {
			return plan.Plan{}, errors.New("DNS was deployed again meanwhile")
		}
		in.Sizing = before.Sizing // Without it, the memory last seen could not stand in for a lost annotation.
		return decide(in)
	})
	if err != nil {
		return failed(outcome, recording, taken, err), nil
	}
	outcome.Steps, outcome.Findings = slices.Concat(recording, actionSteps(taken)), finding.Sorted(last.Findings)
	return outcome, nil
}
