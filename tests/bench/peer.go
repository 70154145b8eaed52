package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const (
	peerProgram = "cluster-proportional-autoscaler"
	peerParams  = `{"linear":{"coresPerReplica":256,"nodesPerReplica":16,"min":3,"includeUnschedulableNodes":true}}`
	peerRounds  = 5
	// peerDefaultPoll is what the peer uses when no flag says otherwise.
	peerDefaultPoll = 10 * time.Second
)

// peerFigures are the peer's at one period of polling.
type peerFigures struct {
	newNode, reset time.Duration
}

func (c *comparison) startPeer(ctx context.Context, poll time.Duration) (*harness.Process, error) {
	program, err := harness.Tool(ctx, peerProgram)
	if err != nil {
		return nil, err
	}
	argv := []string{
		program, "--kubeconfig=" + c.theirs.Kubeconfig, "--namespace=" + c.theirs.Namespace, "--configmap=autoscaler",
		"--target=deployment/" + harness.DNSName, "--default-params=" + peerParams, "--logtostderr",
	}
	if poll != peerDefaultPoll {
		argv = append(argv, fmt.Sprintf("--poll-period-seconds=%.0f", poll.Seconds()))
	}
	return c.ours.Sandbox.Start("peer", nil, argv...)
}

// measurePeer provokes the peer at evenly spaced points of its period, so that
// the median is that of a change at a random moment, with no luck in it.
func (c *comparison) measurePeer(ctx context.Context, poll time.Duration) (peerFigures, error) {
	deployments := c.theirs.Client.AppsV1().Deployments(c.theirs.Namespace)
	reset := func() error {
		_, err := deployments.Patch(ctx, harness.DNSName, types.MergePatchType, []byte(`{"spec":{"replicas":1}}`), metav1.PatchOptions{})
		return err
	}
	// Its first write comes at its start, and the second shows when it polls.
	for range 2 {
		if _, err := timeToWrite(ctx, deployments.Watch, time.Now(), c.floor(0), reset); err != nil {
			return peerFigures{}, err
		}
	}

	var newNode, resets []time.Duration
	for round := range peerRounds {
		phase := poll * time.Duration(2*round+1) / (2 * peerRounds)
		grew, err := timeToWrite(ctx, deployments.Watch, time.Now().Add(phase), c.floor(bigNodeCores), func() error { return c.addBigNode(ctx) })
		if err != nil {
			return peerFigures{}, err
		}
		polled := time.Now()
		if err := c.deleteBigNode(ctx); err != nil {
			return peerFigures{}, err
		}
		restored, err := timeToWrite(ctx, deployments.Watch, polled.Add(phase), c.floor(0), reset)
		if err != nil {
			return peerFigures{}, err
		}
		newNode, resets = append(newNode, grew), append(resets, restored)
	}
	return peerFigures{newNode: median(newNode), reset: median(resets)}, errors.Join(ctx.Err(), c.settle(ctx))
}
