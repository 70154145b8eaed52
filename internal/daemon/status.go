package daemon

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// statusPatience is how long status waits for a session that is only just starting.
const statusPatience = 1500 * time.Millisecond

func (d *daemon) showStatus(r *http.Request, _ nothing) (api.Status, error) {
	return d.status(r.Context())
}

// status asks every source at once, and none for long, so that it answers whatever is frozen.
func (d *daemon) status(ctx context.Context) (api.Status, error) {
	if _, member := d.cluster.Self(); !member {
		return api.Status{}, cluster.ErrNotMember
	}
	var (
		asking   sync.WaitGroup
		health   []cluster.Health
		quorum   bool
		failover = api.Failover{Reason: errNotConnected.Message}
	)
	asking.Go(func() { health, quorum = d.cluster.Health(ctx) })
	asking.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, statusPatience)
		defer cancel()
		if s, _ := d.currentSession(ctx); s != nil {
			_ = s.mirror.Await(ctx) // What is still missing becomes a finding.
			failover.Armed, failover.Reason = s.failover.State()
		}
	})
	asking.Wait()

	status := d.localStatus()
	status.Members, status.Quorum, status.Failover = membersOf(health), quorum, failover
	status.Findings = listed(append(status.Findings, memberFindings(status)...))
	return status, nil
}

// localStatus is the part of the status that needs no network.
func (d *daemon) localStatus() api.Status {
	in, _ := d.cluster.Intent()
	self, _ := d.cluster.Self()
	status := api.Status{
		Member: self.Name, Version: in.Version, Managed: in.Sizing != nil, Follow: in.Settings().Follow,
		ControlNodes: in.ControlNodes(), Pods: []api.Pod{},
	}
	// The best that can be said without Kubernetes.
	result := in.Settings().Policy.Floor(policy.Counts{Control: status.ControlNodes})
	status.Floor, status.Reason = result.Floor, result.Reason()
	if in.Sizing != nil && (in.Sizing.Floor > status.Floor || !status.Follow) {
		status.Floor, status.Reason = in.Sizing.Floor, "set by the last deploy or resize"
	}

	if s := d.session.Load(); s != nil {
		s.observe(s.heldIntent(), &status)
	} else {
		status.Findings = []plan.Finding{errNotConnected}
	}
	if err := d.cluster.Trouble(); err != nil {
		status.Findings = append(status.Findings, plan.MemberTrouble.Finding(err.Error(), "mend that on "+self.Name+", and restart its daemon"))
	}
	status.Findings = append(status.Findings, d.cluster.Findings()...)
	status.AtRisk = slices.ContainsFunc(status.Findings, func(f plan.Finding) bool { return f.Severity == plan.Critical })
	return status
}

func memberFindings(status api.Status) []plan.Finding {
	var findings []plan.Finding
	if !status.Quorum {
		findings = append(findings, plan.NoQuorum.Finding("the database has no quorum: the floor is held, but the record cannot change",
			`bring the members back or, if they are lost, run "dnsfloor cluster recover"`))
	}
	for _, member := range status.Members {
		if member.Status == api.NoDatabase && member.Name != status.Member {
			findings = append(findings, plan.MemberTrouble.Finding(fmt.Sprintf("member %s has no database, and says: %s", member.Name, member.Fault),
				`run "dnsfloor status" on `+member.Name))
		}
		if member.Status != api.Unreachable {
			continue
		}
		remedy := "start its daemon"
		if status.Quorum {
			remedy += fmt.Sprintf(` or, if it is lost, run "dnsfloor cluster remove %s --force"`, member.Name)
		}
		findings = append(findings, plan.MemberUnreachable.Finding(fmt.Sprintf("member %s does not answer at %s", member.Name, member.Address), remedy))
	}
	return findings
}
