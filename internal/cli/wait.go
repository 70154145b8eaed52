package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cli/console"
	"github.com/dnsfloor/dnsfloor/internal/cli/view"
)

const waitStep = "Wait for replicas"

// wait is the last step of every command.
func (s *steps) wait(ctx context.Context) error {
	switch {
	case s.flags.noWait:
		s.end(waitStep, api.StepSkipped, "--no-wait was given")
	case s.report.Standby:
		s.end(waitStep, api.StepSkipped, "nothing is written until cluster-proportional-autoscaler stops")
	case s.flags.dryRun:
		s.end(waitStep, api.StepSkipped, "this is a dry run")
	case s.unreadyBefore != "":
		s.end(waitStep, api.StepSkipped, s.unreadyBefore)
	default:
		return s.do(waitStep, func(activity *console.Activity) (string, error) { return s.follow(ctx, activity) })
	}
	return nil
}

// excuseUnready spares a command the wait for pods that were not ready, or not there, before it began.
func (s *steps) excuseUnready(ctx context.Context) {
	status, err := ask(ctx, s.app, (*api.Client).Status)
	switch {
	case err != nil, !status.Observed: // The command will say what is wrong.
	case status.Replicas == 0:
		s.unreadyBefore = "there are none"
	case status.Ready < max(status.Replicas, len(status.Pods)):
		s.unreadyBefore = "not all were ready before"
	}
}

// follow watches the pods until they are ready. It outlasts a restart of the daemon or of the API server.
func (s *steps) follow(ctx context.Context, activity *console.Activity) (string, error) {
	client, err := api.NewClient(s.app.resolvedStateDir())
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, s.flags.timeout)
	defer cancel()

	tag, state := "", "the daemon has not yet said how the pods are"
	for {
		rollout, err := client.Rollout(ctx, tag)
		switch {
		case err == nil:
			tag, state, s.report.Rollout = rollout.Tag, progressOf(rollout.Progress), &rollout.Progress
			if rollout.Done {
				return state, nil
			}
		case errors.Is(ctx.Err(), context.Canceled):
			return "", ctx.Err()
		case ctx.Err() != nil:
			return "", fmt.Errorf(`cannot get DNS ready within %s: %s; watch with "dnsfloor status", or allow a longer --timeout`, s.flags.timeout, state)
		default:
			tag, state = "", err.Error()
			pause(ctx)
		}
		activity.Update(state)
	}
}

func progressOf(r api.Progress) string {
	text := view.Ready(r.Ready, r.Replicas)
	if r.Unschedulable > 0 {
		text += ", and " + view.Count(r.Unschedulable, "pod") + " that no Node has room for"
	}
	if r.Waiting != "" {
		text += " (" + r.Waiting + ")"
	}
	return text
}
