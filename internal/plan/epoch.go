package plan

import (
	"fmt"
	"strings"
)

// This file says whose DNS it is. A cluster that has been recovered or taken over may live on in members that
// cannot hear of it, so they learn it from the memory in Kubernetes, and then write nothing there.

// maxEpoch leaves room for any number of recoveries. No cluster counts this high, so a memory that does was mangled.
const maxEpoch = 1 << 62

// Claim says which cluster wrote a memory, and in which epoch.
type Claim struct {
	Cluster string `json:"cluster"`
	Epoch   int64  `json:"epoch"`
	Lineage string `json:"lineage,omitempty"`
}

// Rival returns the claim on the target, unless it is the intent's own or one that the intent has grown out of.
func (o Observation) Rival(in Intent) (Claim, bool) {
	memory, known := o.recall(in)
	claim := Claim{Cluster: memory.Cluster, Epoch: memory.Version.Epoch, Lineage: memory.Lineage}
	if !known || (in.inherits(claim) && !in.sawRival(claim)) {
		return Claim{}, false
	}
	return claim, true
}

// inherits goes by more than the epoch, since an old member can raise its own as high as it likes by recovering.
func (in Intent) inherits(claim Claim) bool {
	// The first release drops the lineage from what it rewrites, so where there is none the epochs must do.
	forked := in.Sizing != nil && in.Sizing.Lineage != "" && !strings.HasPrefix(in.Sizing.Lineage, claim.Lineage)
	return claim.Cluster == in.Cluster && claim.Epoch <= in.Version.Epoch && !forked
}

// sawRival keeps a claim a rival's while a take-over has raised the epoch and has yet to replace the memory.
func (in Intent) sawRival(claim Claim) bool {
	return in.Credential != nil && in.Credential.Rival == claim
}

// MayTakeOver reports whether an administrator has made the credential since the rival took DNS. A token that is older
// is not enough: every member that was left behind has one. An intent with none is planned with the administrator's own access.
func (in Intent) MayTakeOver(rival Claim) bool { return in.Credential == nil || in.sawRival(rival) }

// outrank gives the intent an epoch above a rival's, which tells the rival's members that they were left behind.
// It leaves a mangled epoch to be overwritten.
func (p *planner) outrank() {
	rival, found := p.seen.Rival(p.in)
	if !found || rival.Epoch < p.in.Version.Epoch || rival.Epoch >= maxEpoch {
		return
	}
	p.Intent.Version = Version{Epoch: rival.Epoch + 1, Generation: p.in.Version.Generation + 1}
	sizing := *p.Intent.Sizing
	sizing.Lineage += fmt.Sprint("+", p.Intent.Version.Epoch)
	p.amendSizing(sizing)
}

// endRestore follows a restored cluster's first write. From then on it takes over only when it is told to.
func (p *planner) endRestore() {
	if sizing := *p.Intent.Sizing; sizing.Restored && p.ownsMemory {
		sizing.Restored = false
		p.amendSizing(sizing)
	}
}

// Recovered returns the intent with a mark of a recovery, which must be unlike that of any other.
func (in Intent) Recovered(mark string) Intent {
	if in.Sizing != nil {
		in.Sizing = new(*in.Sizing)
		in.Sizing.Lineage += mark
	}
	return in
}

// Refusal says why a member of the intent's cluster writes nothing while the claim stands.
func (c Claim) Refusal(in Intent, target Target) Finding {
	const takeOver = `claim DNS with "dnsfloor deploy --take-over" and an administrator's kubeconfig`
	if c.Cluster != in.Cluster {
		return HeldByOtherCluster.Finding(fmt.Sprintf("another dnsfloor cluster (%s) manages %s", c.Cluster, target),
			`run "dnsfloor release" there, or `+takeOver)
	}
	return MemberBehind.Finding(fmt.Sprintf("the cluster was recovered or taken over without this member, and manages %s in epoch %d", target, c.Epoch),
		"join this member to it again or, if it is gone, "+takeOver)
}

// MissedRelease reports whether a member that had not heard of the release has written since, so that it must be done again.
// The memory last seen counts too, since that member may have made its budget after its memory was removed.
func MissedRelease(in Intent, seen Observation) bool {
	memory, stamped := seen.Memory()
	if !stamped && seen.Remembered != nil {
		memory = *seen.Remembered
	}
	return in.Sizing == nil && memory.Unconfirmed && memory.Cluster == in.Cluster && !in.Version.Before(memory.Version)
}
