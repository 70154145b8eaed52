package daemon

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
	"github.com/dnsfloor/dnsfloor/internal/finding"
)

func (d *daemon) showStatus(r *http.Request, _ nothing) (api.Status, error) {
	return d.status(r.Context())
}

// status asks every source at once, and none for long, so that it answers whatever is frozen.
func (d *daemon) status(ctx context.Context) (api.Status, error) {
	if _, member := d.cluster.Self(); !member {
		return api.Status{}, cluster.ErrNotMember
	}
	var (
		asking sync.WaitGroup
		health []cluster.Health
		quorum bool
	)
	asking.Go(func() { health, quorum = d.cluster.Health(ctx) })
	status := d.withOwnFindings(d.controller.Status(ctx))
	asking.Wait()

	status.Members, status.Quorum = membersOf(health), quorum
	status.Findings = finding.Sorted(append(status.Findings, memberFindings(status)...))
	return status, nil
}

func (d *daemon) check(r *http.Request, asked api.CheckRequest) (api.Check, error) {
	if _, member := d.cluster.Self(); !member {
		return api.Check{}, cluster.ErrNotMember
	}
	return d.controller.Check(r.Context(), asked)
}

// withOwnFindings adds what is wrong with this member, which takes no network.
func (d *daemon) withOwnFindings(status api.Status) api.Status {
	if err := d.cluster.Trouble(); err != nil {
		status.Findings = append(status.Findings, finding.MemberTrouble.New(err.Error(), "fix that on "+status.Member+", and restart its daemon"))
	}
	status.Findings = append(status.Findings, d.cluster.Findings()...)
	status.AtRisk = slices.ContainsFunc(status.Findings, func(f finding.Finding) bool { return f.Severity == finding.Critical })
	return status
}

func memberFindings(status api.Status) []finding.Finding {
	var findings []finding.Finding
	if !status.Quorum {
		findings = append(findings, finding.NoQuorum.New("the database has no quorum: the floor is held, but the record cannot change",
			`bring the members back or, if they are lost, run "dnsfloor cluster recover"`))
	}
	for _, member := range status.Members {
		if member.Status == api.NoDatabase && member.Name != status.Member {
			findings = append(findings, finding.MemberTrouble.New(fmt.Sprintf("member %s has no database, and says: %s", member.Name, member.Fault),
				`run "dnsfloor status" on `+member.Name))
		}
		if member.Status != api.Unreachable {
			continue
		}
		remedy := "start its daemon"
		if status.Quorum {
			remedy += fmt.Sprintf(` or, if it is lost, run "dnsfloor cluster remove %s --force"`, member.Name)
		}
		findings = append(findings, finding.MemberUnreachable.New(fmt.Sprintf("member %s does not answer at %s", member.Name, member.Address), remedy))
	}
	return findings
}
