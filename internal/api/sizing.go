package api

import (
	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// Resize sizes DNS for the nodes recorded now.
type Resize struct {
	DryRun      bool `json:"dry_run,omitempty"`
	AllowShrink bool `json:"allow_shrink,omitempty"`
	TakeOver    bool `json:"take_over,omitempty"`
	// Follow, if set, changes that key of the stored manifest.
	Follow *bool `json:"follow,omitempty"`
}

// Deploy stores a manifest, records its nodes and sizes DNS.
type Deploy struct {
	Resize
	// Manifest is the manifest's text. When empty, the stored one is used, else the defaults.
	Manifest string `json:"manifest,omitempty"`
}

// Release stops managing DNS.
type Release struct {
	DryRun      bool `json:"dry_run,omitempty"`
	Restore     bool `json:"restore,omitempty"`
	AllowShrink bool `json:"allow_shrink,omitempty"`
}

// Outcome is what a deploy, a resize or a release did or, in a dry run, would do.
type Outcome struct {
	Target   plan.Target    `json:"target"`
	Floor    int            `json:"floor"`
	Steps    []Step         `json:"steps"`
	Findings []plan.Finding `json:"findings"`
	// Standby is set when nothing is written until cluster-proportional-autoscaler stops.
	Standby bool `json:"standby,omitempty"`
}

// Step is one named part of a command.
type Step struct {
	Name   string     `json:"name"`
	Status StepStatus `json:"status"`
	// Detail says why the step was needed, was skipped or failed.
	Detail string `json:"detail,omitempty"`
}

// StepStatus is how a step ended.
type StepStatus string

// The ways in which a step ends. A failed step is the last of its Outcome.
const (
	StepDone    StepStatus = "done"
	StepSkipped StepStatus = "skipped"
	StepFailed  StepStatus = "failed"
	StepPlanned StepStatus = "planned"
)

// Rollout says how far the pods are from the replica count.
type Rollout struct {
	plan.Rollout
	// Tag changes whenever any other field does.
	Tag string `json:"tag"`
}

// Question asks how the floor comes about. Set fields replace what the daemon knows.
type Question struct {
	Manifest string `json:"manifest,omitempty"`
	Control  *int   `json:"control,omitempty"`
	Nodes    *int   `json:"nodes,omitempty"`
	Cores    *int   `json:"cores,omitempty"`
}

// Explanation is a floor with everything that went into it.
type Explanation struct {
	policy.Result
	Counts  policy.Counts   `json:"counts"`
	Policy  manifest.Policy `json:"policy"`
	LeftOut []plan.LeftOut  `json:"left_out"`
	// Pinned is the floor being held instead, under follow: false.
	Pinned int `json:"pinned,omitempty"`
}
