package plan

import "github.com/dnsfloor/dnsfloor/internal/intent"

// This file says whose DNS it is. A cluster that has been recovered or taken over may live on in members that
// cannot hear of it, so they learn it from the memory in Kubernetes, and then write nothing there.

// Rival returns the claim on the target, unless it is the intent's own or one that the intent has grown out of.
func (o Snapshot) Rival(in intent.Intent) (intent.Claim, bool) {
	memory, known := o.recall(in)
	claim := intent.Claim{Cluster: memory.Cluster, Epoch: memory.Version.Epoch, Lineage: memory.Lineage}
	if !known || !in.IsRival(claim) {
		return intent.Claim{}, false
	}
	return claim, true
}

// MissedRelease reports whether a member that had not heard of the release has written since, so that it must be done again.
// The memory last seen counts too, since that member may have made its budget after its memory was removed.
func MissedRelease(in intent.Intent, seen Snapshot) bool {
	memory, stamped := seen.Memory()
	if !stamped && seen.Remembered != nil {
		memory = *seen.Remembered
	}
	return in.Sizing == nil && memory.Unconfirmed && memory.Cluster == in.Cluster && !in.Version.Before(memory.Version)
}
