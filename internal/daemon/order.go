package daemon

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// order is a deploy or a resize. A real run, a dry run and a preview all draft it the same way.
type order struct {
	api.Resize
	// deploys is set for a deploy, and manifest where it came with one.
	deploys  bool
	manifest *manifest.Manifest
	// onlyTakesOver leaves the floor to the loop, so that one pinned by follow: false stays.
	onlyTakesOver bool
}

// draft is what an order would do to one intent.
type draft struct {
	plan     plan.Plan
	occasion plan.Occasion
	target   plan.Target
	// recording are the steps that change the intent.
	recording []api.Step
}

func deployOrder(asked api.Deploy) (order, error) {
	m, err := parseManifest(asked.Manifest)
	return order{Resize: asked.Resize, deploys: true, manifest: m}, err
}

// parseManifest returns nil for no text.
func parseManifest(text string) (*manifest.Manifest, error) {
	if text == "" {
		return nil, nil
	}
	m, err := manifest.Parse(strings.NewReader(text))
	if err != nil {
		return nil, badRequest(fmt.Errorf("cannot read the manifest: %w", err))
	}
	return &m, nil
}

func (o order) name() string {
	switch {
	case o.deploys:
		return "deploy"
	case o.onlyTakesOver:
		return "take over"
	default:
		return "resize"
	}
}

// draft plans the order, and fails if anything forbids it.
func (o order) draft(mirror *kube.Mirror, before plan.Intent) (draft, error) {
	d := draft{
		target:   mirror.Target(),
		occasion: plan.Occasion{Command: !o.onlyTakesOver, Confirmed: true, TakeOver: o.TakeOver, AllowShrink: o.AllowShrink},
	}
	after, err := o.amend(before, d.target)
	if err != nil {
		return d, badRequest(fmt.Errorf("cannot %s: %w", o.name(), err))
	}
	checked := d.occasion
	if o.deploys {
		checked.PolicyBefore = new(before.Settings().Policy)
	}
	if d.plan, err = decide(mirror, after, checked); err != nil {
		return d, unreachable(err)
	}
	if refusal := d.plan.Refusal; refusal != nil && !d.plan.StandsBy() {
		if o.TakeOver && (refusal.Code == plan.HeldByOtherCluster || refusal.Code == plan.MemberBehind) {
			return d, needsAdministrator(*refusal)
		}
		return d, fmt.Errorf("cannot %s: %w", o.name(), *refusal)
	}

	after = d.plan.Intent
	if o.deploys || o.Follow != nil {
		d.recording = append(d.recording, step("Store the manifest", !reflect.DeepEqual(before.Manifest, after.Manifest), "", "it is stored already"))
	}
	changed := !slices.EqualFunc(before.Nodes, after.Nodes, plan.Node.Equal) || !slices.Equal(before.Labelled, after.Labelled)
	if o.deploys || changed {
		record := fmt.Sprintf("%d in all, %d control", len(after.Record()), after.ControlNodes())
		d.recording = append(d.recording, step("Record the nodes", changed, record, "no change: "+record))
	}
	return d, nil
}

// amend puts the order's manifest into the intent.
func (o order) amend(in plan.Intent, target plan.Target) (plan.Intent, error) {
	m := in.Settings()
	if o.manifest != nil {
		m = *o.manifest
	} else if in.Manifest == nil {
		m.DNS.Namespace = target.Namespace
	}
	if o.Follow != nil {
		m.Follow = *o.Follow
	}
	switch {
	case !o.deploys && o.Follow != nil:
		in.Manifest = &m
		return in, nil
	case !o.deploys:
		return in, nil
	case m.DNS.Namespace != target.Namespace || (m.DNS.Deployment != "" && m.DNS.Deployment != target.Deployment):
		return in, errors.New("the manifest's dns is not " + target.String() + `, which dnsfloor is connected for; correct it, or run "dnsfloor connect" for the other`)
	default:
		return in.WithManifest(m)
	}
}

// outcome describes the draft as if every action were taken, after any steps that were skipped.
func (d draft) outcome(skipped ...api.Step) api.Outcome {
	steps := slices.Concat(d.recording, skipped, actionSteps(d.plan.Actions))
	if d.plan.StandsBy() {
		steps = append(steps, api.Step{Name: "Size DNS", Status: api.StepSkipped, Detail: d.plan.Refusal.Message})
	} else if !slices.ContainsFunc(d.plan.Actions, func(a plan.Action) bool { return a.Kind != plan.Bookkeeping }) {
		steps = append(steps, api.Step{Name: "Size DNS", Status: api.StepSkipped, Detail: fmt.Sprintf("the floor of %d is met (%s)", d.plan.Floor, d.plan.Reason)})
	}
	findings := listed(slices.Concat(d.plan.Findings, d.plan.Advice))
	return api.Outcome{Target: d.target, Floor: d.plan.Floor, Steps: steps, Findings: findings, Standby: d.plan.StandsBy()}
}

func step(name string, needed bool, why, whyNot string) api.Step {
	if needed {
		return api.Step{Name: name, Status: api.StepDone, Detail: why}
	}
	return api.Step{Name: name, Status: api.StepSkipped, Detail: whyNot}
}

func actionSteps(actions []plan.Action) []api.Step {
	steps := make([]api.Step, len(actions))
	for i, action := range actions {
		steps[i] = api.Step{Name: action.Summary, Status: api.StepDone, Detail: action.Why}
	}
	return steps
}

// planned turns an outcome into that of a dry run.
func planned(outcome api.Outcome) api.Outcome {
	for i, s := range outcome.Steps {
		if s.Status == api.StepDone {
			outcome.Steps[i].Status = api.StepPlanned
		}
	}
	return outcome
}

// listed sorts findings, and never returns nil, which JSON would show as null.
func listed(findings []plan.Finding) []plan.Finding {
	findings = append([]plan.Finding{}, findings...)
	plan.SortFindings(findings)
	return findings
}
