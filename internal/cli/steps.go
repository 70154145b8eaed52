package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/cli/view"
)

// stepFlags are the flags of deploy, resize and release.
type stepFlags struct {
	dryRun, noWait bool
	timeout        time.Duration
	format         *format
}

func (f *stepFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.dryRun, "dry-run", false, "show what would be done, and change nothing")
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "do not wait for the replicas to be ready")
	timeoutFlag(cmd, &f.timeout, 5*time.Minute, "how long to wait for the replicas")
	f.format = formatFlag(cmd)
}

// report is the data of a command that runs in steps.
type report struct {
	api.Outcome
	DryRun bool `json:"dry_run"`
	// Rollout is the last that was seen of the pods, if they were waited for.
	Rollout *api.Progress `json:"rollout,omitempty"`
}

// steps shows a command's steps as they end, and collects them in a report.
type steps struct {
	app      *app
	flags    stepFlags
	progress *console.Console
	report   report
	// unreadyBefore says why the pods are not waited for, if they would never be ready.
	unreadyBefore string
}

// runSteps runs body, waits for the pods, and prints the report. summary says in a sentence what was done.
func (a *app) runSteps(ctx context.Context, flags stepFlags, body func(*steps) error, summary func(report) string) error {
	s := &steps{app: a, flags: flags, progress: a.status, report: report{DryRun: flags.dryRun}}
	if flags.dryRun && *flags.format == formatTable {
		s.progress = a.out // The steps are all the data that a dry run has.
	}
	err := body(s)
	if err == nil {
		err = s.wait(ctx)
	}
	if len(s.report.Steps) == 0 {
		return err
	}
	if view.Findings(s.progress, s.report.Findings); len(s.report.Findings) > 0 {
		s.progress.Line()
	}
	shown := show(a, *flags.format, s.report, func(c *console.Console, r report) {
		if err == nil {
			c.Line(console.Bold.Text(summary(r)))
		}
	})
	return errors.Join(err, shown)
}

func (s *steps) end(name string, status api.StepStatus, detail string) {
	s.report.Steps = append(s.report.Steps, api.Step{Name: name, Status: status, Detail: detail})
	switch status {
	case api.StepDone:
		s.progress.Step(console.Done(), name, detail)
	case api.StepSkipped:
		s.progress.Step(console.Skipped(), name, detail)
	case api.StepPlanned:
		s.progress.Step(console.Planned(), name, detail)
	case api.StepFailed:
		s.progress.Step(console.Failed(), name, "") // The command's error has the detail.
	}
}

// do runs one step, which returns its detail.
func (s *steps) do(name string, step func(*console.Activity) (string, error)) error {
	activity := s.progress.Start(name)
	detail, err := step(activity)
	activity.Stop()
	return s.finish(name, detail, err)
}

func (s *steps) finish(name, detail string, err error) error {
	if err != nil {
		s.end(name, api.StepFailed, err.Error())
	} else {
		s.end(name, api.StepDone, detail)
	}
	return err
}

// delegate has the daemon run its part of the steps.
func delegate[Request any](ctx context.Context, s *steps, name string,
	call func(*api.Client, context.Context, Request) (api.Outcome, error), request Request,
) error {
	activity := s.progress.Start(name)
	outcome, err := tell(ctx, s.app, call, request)
	activity.Stop()
	if err != nil {
		return err
	}
	return s.adopt(outcome)
}

// adopt takes the daemon's steps after the command's own.
func (s *steps) adopt(outcome api.Outcome) error {
	own := s.report.Steps
	s.report.Outcome, s.report.Steps = outcome, own
	for _, step := range outcome.Steps {
		if s.end(step.Name, step.Status, step.Detail); step.Status == api.StepFailed {
			return failure(step)
		}
	}
	return nil
}

func failure(step api.Step) error {
	if strings.HasPrefix(step.Detail, "cannot ") {
		return errors.New(step.Detail)
	}
	return fmt.Errorf("cannot finish %q: %s", step.Name, step.Detail)
}
