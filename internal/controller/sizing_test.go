package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func TestOnlyWhatACommandWroteIsReportedAsDone(t *testing.T) {
	raise := func(what, summary string) plan.Action {
		return plan.Action{Kind: plan.FloorRaised, Summary: summary, Change: intent.Change{What: what}}
	}
	prepared := []plan.Action{raise("min", "min from 1 to 3"), raise("replicas", "replicas from 1 to 3"), {Kind: plan.Bookkeeping, Summary: "disown"}}
	taken := []plan.Action{raise("min", "min from 2 to 3")}

	statuses := map[string]api.StepStatus{}
	for _, s := range (commandPlan{plan: plan.Plan{Actions: taken}}).outcome(skippedSteps(prepared, taken, nil)...).Steps {
		statuses[s.Name] = s.Status
	}
	assert.Equal(t, map[string]api.StepStatus{"min from 2 to 3": api.StepDone, "replicas from 1 to 3": api.StepSkipped}, statuses)
}
