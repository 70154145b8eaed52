package controller

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// crowdedKubernetes has three pods on one Node whatever is evicted, and is slow to note the first attempts.
type crowdedKubernetes struct {
	*fakeKubernetes
	stall            func()
	notes, evictions atomic.Int32
}

func (k *crowdedKubernetes) View(selector string, read func(plan.Snapshot)) error {
	return k.fakeKubernetes.View(selector, func(seen plan.Snapshot) {
		seen.Deployment.Status.UpdatedReplicas = 3
		for _, name := range []string{"a", "b", "c"} {
			seen.Pods = append(seen.Pods, plan.Pod{Name: name, ReplicaSet: "coredns-1", Node: "n1", Ready: true})
		}
		seen.Spread = plan.SpreadOf(seen.Pods)
		read(seen)
	})
}

func (k *crowdedKubernetes) Apply(ctx context.Context, write plan.Write) error {
	switch write := write.(type) {
	case plan.Evict:
		k.evictions.Add(1)
	case plan.PatchDeployment:
		if write.Memory.Evictions.Count > 0 && k.notes.Add(1) <= 4 {
			k.stall()
		}
	}
	return k.fakeKubernetes.Apply(ctx, write)
}

func TestAnEvictionThatIsDroppedIsNoAttempt(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		crowded := &crowdedKubernetes{fakeKubernetes: f.api, stall: func() { f.clock.Step(confirmedFor + time.Second) }}
		f.kubernetes = crowded
		f.addNode("n2", nil)
		f.record(3)
		f.start(f.lead)
		f.pass(5 * time.Minute)
		assert.EqualValues(t, 3, crowded.evictions.Load())
	})
}
