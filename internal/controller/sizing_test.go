package controller

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

func TestAStepThatAnotherWriterMadeIsDoneOnlyIfItsFloorIsInForce(t *testing.T) {
	raise := func(what, summary string) plan.Action {
		return plan.Action{Kind: plan.FloorRaised, Summary: summary, Change: intent.Change{What: what}}
	}
	prepared := []plan.Action{raise("min", "min from 1 to 3"), raise("replicas", "replicas from 1 to 3"), {Kind: plan.Bookkeeping, Summary: "disown"}}
	taken := []plan.Action{raise("min", "min from 2 to 3")}

	for ownFloor, want := range map[int]api.StepStatus{3: api.StepDone, 4: api.StepSkipped} {
		overtaken := overtakenSteps(plan.Plan{Actions: prepared, OwnFloor: 3}, plan.Plan{OwnFloor: ownFloor}, taken)
		statuses := map[string]api.StepStatus{}
		for _, s := range (commandPlan{plan: plan.Plan{Actions: taken}}).outcome(overtaken...).Steps {
			statuses[s.Name] = s.Status
		}
		assert.Equal(t, map[string]api.StepStatus{"min from 2 to 3": api.StepDone, "replicas from 1 to 3": want}, statuses)
	}

	all := commandPlan{}.outcome(overtakenSteps(plan.Plan{Actions: prepared[:1]}, plan.Plan{}, nil)...)
	assert.Equal(t, []api.Step{{Name: "min from 1 to 3", Status: api.StepDone}}, all.Steps, "where the daemon was quicker, nothing reads as skipped")
}
