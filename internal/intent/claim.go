package intent

import (
	"fmt"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// Claim says which cluster wrote a memory, and in which epoch.
type Claim struct {
	Cluster string `json:"cluster"`
	Epoch   int64  `json:"epoch"`
	Lineage string `json:"lineage,omitempty"`
}

// IsRival reports whether a claim is neither the intent's own nor one from an epoch that led to this one.
func (in Intent) IsRival(claim Claim) bool { return !in.inherits(claim) || in.sawRival(claim) }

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

// Recovered returns the intent with a mark of a recovery, which must be unlike that of any other.
func (in Intent) Recovered(mark string) Intent {
	if in.Sizing != nil {
		in.Sizing = new(*in.Sizing)
		in.Sizing.Lineage += mark
	}
	return in
}

// Refusal says why a member of the intent's cluster writes nothing while the claim stands.
func (c Claim) Refusal(in Intent, target Target) finding.Finding {
	const takeOver = `claim DNS with "dnsfloor deploy --take-over" and an administrator's kubeconfig`
	if c.Cluster != in.Cluster {
		return finding.HeldByOtherCluster.New(fmt.Sprintf("another dnsfloor cluster (%s) manages %s", c.Cluster, target),
			`run "dnsfloor release" there, or `+takeOver)
	}
	return finding.MemberBehind.New(fmt.Sprintf("the cluster was recovered or taken over without this member, and manages %s in epoch %d", target, c.Epoch),
		"join this member to it again or, if it is gone, "+takeOver)
}
