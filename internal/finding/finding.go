// Package finding is the catalogue of what dnsfloor can tell an operator.
package finding

import "slices"

// Finding is something that the operator should know.
type Finding struct { //nolint:errname // Most findings are reports; only a refusal serves as an error.
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy"`
}

// Error makes a Finding the reason for refusing a command.
func (f Finding) Error() string { return f.Message + "; " + f.Remedy }

// Severity says how much a finding matters.
type Severity string

// DNS is at risk while any finding is critical.
const (
	Info     Severity = "info"
	Warning  Severity = "warning"
	Critical Severity = "critical"
)

// Code names a kind of finding. Scripts and alerts rely on it.
type Code string

// Every code.
const (
	NotConnected          Code = "not-connected"
	KubernetesUnreachable Code = "kubernetes-unreachable"
	TargetMissing         Code = "target-missing"
	NoReadyReplica        Code = "no-ready-replica"
	BelowFloor            Code = "below-floor"
	SinglePointOfFailure  Code = "single-point-of-failure"
	SeveralHPAs           Code = "several-hpas"
	RecordDiverged        Code = "record-diverged"
	AccountUnconfined     Code = "account-unconfined"

	NotManaged           Code = "not-managed"
	Paused               Code = "paused"
	HeldByAutoscaler     Code = "held-by-autoscaler"
	HeldByOtherCluster   Code = "held-by-other-cluster"
	MemberBehind         Code = "member-behind"
	NoQuorum             Code = "no-quorum"
	MemberUnreachable    Code = "member-unreachable"
	MemberTrouble        Code = "member-trouble"
	NoActingMember       Code = "no-acting-member"
	WriteFailed          Code = "write-failed"
	FightingWriter       Code = "fighting-writer"
	ReplicasNotReady     Code = "replicas-not-ready"
	NoCPURequest         Code = "no-cpu-request"
	LadderOutgrown       Code = "ladder-outgrown"
	NoNodesCounted       Code = "no-nodes-counted"
	ControlCountMismatch Code = "control-count-mismatch"
	SeveralBudgets       Code = "several-budgets"
	RebalanceBlocked     Code = "rebalance-blocked"
	RebalanceStopped     Code = "rebalance-stopped"
	RolloutBlocked       Code = "rollout-blocked"
	FloorCapped          Code = "floor-capped"
	ShrinkHeld           Code = "shrink-held"
	InstallerResets      Code = "installer-resets"
	AccountOutdated      Code = "account-outdated"
	CredentialExposed    Code = "credential-exposed"

	HigherFloor   Code = "higher-floor"
	ShrinkPending Code = "shrink-pending"
	ResizeNeeded  Code = "resize-needed"
	SingleHost    Code = "single-host"
)

// Severities returns the severity of every code.
func Severities() map[Code]Severity {
	severities := map[Code]Severity{}
	for severity, codes := range map[Severity][]Code{
		Critical: {
			NotConnected, KubernetesUnreachable, TargetMissing, NoReadyReplica, BelowFloor, SinglePointOfFailure, SeveralHPAs,
			RecordDiverged, AccountUnconfined,
		},
		Warning: {
			NotManaged, Paused, HeldByAutoscaler, HeldByOtherCluster, MemberBehind, NoQuorum, MemberUnreachable, MemberTrouble,
			NoActingMember, WriteFailed, FightingWriter, ReplicasNotReady, NoCPURequest, LadderOutgrown, NoNodesCounted, ControlCountMismatch,
			SeveralBudgets, RebalanceBlocked, RebalanceStopped, RolloutBlocked, FloorCapped, ShrinkHeld, InstallerResets,
			AccountOutdated, CredentialExposed,
		},
		Info: {HigherFloor, ShrinkPending, ResizeNeeded, SingleHost},
	} {
		for _, code := range codes {
			severities[code] = severity
		}
	}
	return severities
}

// New makes a finding with this code.
func (c Code) New(message, remedy string) Finding {
	return Finding{Code: c, Severity: Severities()[c], Message: message, Remedy: remedy}
}

// Sort puts the gravest first.
func Sort(findings []Finding) {
	order := []Severity{Critical, Warning, Info}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return slices.Index(order, a.Severity) - slices.Index(order, b.Severity)
	})
}
