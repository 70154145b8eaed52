package cpa

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// The keys of the autoscaler's ConfigMap.
const (
	linearMode = "linear"
	ladderMode = "ladder"
)

func (im *Import) linear(text string) error {
	var params struct {
		CoresPerReplica, NodesPerReplica                     float64
		Min, Max                                             int
		PreventSinglePointFailure, IncludeUnschedulableNodes bool
	}
	const fields = "coresPerReplica, nodesPerReplica, min, max, preventSinglePointFailure and includeUnschedulableNodes"
	if err := decode(text, &params); err != nil {
		return fmt.Errorf("cannot read the linear parameters: %w; they are JSON with %s", err, fields)
	}
	if params.CoresPerReplica == 0 && params.NodesPerReplica == 0 {
		return errors.New("the linear parameters size nothing; set coresPerReplica or nodesPerReplica")
	}

	p := &im.Manifest.Policy
	p.Nodes.PerReplica, p.Cores.PerReplica = params.NodesPerReplica, params.CoresPerReplica
	p.Min, p.Max = cmp.Or(params.Min, 1), params.Max
	p.PreventSinglePointFailure = params.PreventSinglePointFailure

	im.noteCounting(params.IncludeUnschedulableNodes)
	if !exactInBinary(params.NodesPerReplica) || !exactInBinary(params.CoresPerReplica) {
		im.note("Where a fractional ratio divides the count exactly, the autoscaler's rounding can add a replica. dnsfloor's does not.")
	}
	switch {
	case p.PreventSinglePointFailure && p.Max == 1:
		im.note("With several nodes the autoscaler runs 2 replicas in spite of its max of 1. dnsfloor keeps to policy.max; raise it to 2 for the same.")
	case p.PreventSinglePointFailure && p.Min < 2:
		im.note("The autoscaler adds a second replica for any second node, and dnsfloor only for one that can host DNS.")
	}
	return nil
}

// exactInBinary holds for 16 and 2.5, and not for 0.7.
func exactInBinary(ratio float64) bool { return math.Mod(ratio, 1.0/1024) == 0 }

func (im *Import) ladder(text string) error {
	var params struct {
		CoresToReplicas, NodesToReplicas []policy.Rung
		IncludeUnschedulableNodes        bool
	}
	const fields = "coresToReplicas, nodesToReplicas and includeUnschedulableNodes"
	if err := decode(text, &params); err != nil {
		return fmt.Errorf("cannot read the ladder parameters: %w; they are JSON with %s", err, fields)
	}
	if len(params.CoresToReplicas)+len(params.NodesToReplicas) == 0 {
		return errors.New("the ladder has no rungs, so the autoscaler scales DNS to 0; add some to nodesToReplicas or coresToReplicas")
	}

	im.noteCounting(params.IncludeUnschedulableNodes)
	p := &im.Manifest.Policy
	p.Nodes.Ladder = im.rungs("nodesToReplicas", params.NodesToReplicas)
	p.Cores.Ladder = im.rungs("coresToReplicas", params.CoresToReplicas)
	if reachesZero(p.Nodes.Ladder) && reachesZero(p.Cores.Ladder) {
		im.note("The autoscaler can scale DNS to 0 on this ladder. dnsfloor never goes below 1.")
	}
	return nil
}

// rungs sorts a ladder, and keeps the last of the rungs that share a count.
func (im *Import) rungs(field string, rungs []policy.Rung) []policy.Rung {
	given := len(rungs)
	slices.Reverse(rungs)
	slices.SortStableFunc(rungs, func(a, b policy.Rung) int { return cmp.Compare(a.Count, b.Count) })
	rungs = slices.CompactFunc(rungs, func(a, b policy.Rung) bool { return a.Count == b.Count })
	if len(rungs) < given {
		im.note("%s has several rungs for one count, and the autoscaler may use any of them. The manifest keeps the last.", field)
	}
	return rungs
}

func reachesZero(ladder []policy.Rung) bool {
	return len(ladder) == 0 || slices.ContainsFunc(ladder, func(r policy.Rung) bool { return r.Replicas == 0 })
}

func (im *Import) noteCounting(includeUnschedulable bool) {
	if includeUnschedulable {
		im.note("The autoscaler counts NotReady nodes for ever. dnsfloor leaves them out after 15 minutes, so its count can be lower.")
		return
	}
	im.note("The autoscaler leaves out cordoned and NotReady nodes at once. dnsfloor counts cordoned nodes, and NotReady ones for 15 minutes, so that DNS keeps its size through an upgrade.")
}

// decode ignores the letter case of fields, as the autoscaler does. The autoscaler also ignores
// unknown fields, which is how a misspelt ladder scales DNS to 0; here they are refused.
func decode(text string, params any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(params)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%.80q cannot hold a JSON %.40s", mismatch.Field, mismatch.Value)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%.200s", strings.TrimPrefix(err.Error(), "json: "))
	case strings.TrimSpace(text[decoder.InputOffset():]) != "":
		return errors.New("there is text after the closing brace")
	}
	return nil
}
