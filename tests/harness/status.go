package harness

import (
	"context"
	"fmt"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/api"
)

// Status returns what `dnsfloor status` says on the daemon's machine.
func (d *Daemon) Status(ctx context.Context) (status api.Status, err error) {
	err = d.JSON(ctx, &status, "status")
	return status, err
}

// Leads reports whether the daemon leads dqlite, by the status of any member.
func (d *Daemon) Leads(status api.Status) bool {
	return slices.Contains(status.Members, api.Member{Name: d.Name, Address: d.Address, Status: api.Online, Role: "leader"})
}

// Acts reports whether the daemon holds the Lease, by the status of any member.
func (d *Daemon) Acts(status api.Status) bool { return status.ActingMember == d.Name }

// AwaitLeader waits until the first of the members says that one of them leads dqlite.
func AwaitLeader(ctx context.Context, members []*Daemon) (leader *Daemon, err error) {
	err = Until(ctx, func(ctx context.Context) (err error) {
		leader, err = members[0].find(ctx, members, (*Daemon).Leads)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot find the leader of dqlite: %w", err)
	}
	return leader, nil
}

// AwaitActing waits until the members all say that the same one of them acts.
func AwaitActing(ctx context.Context, members []*Daemon) (acting *Daemon, err error) {
	err = Until(ctx, func(ctx context.Context) (err error) {
		candidates := members
		for _, d := range members {
			if acting, err = d.find(ctx, candidates, (*Daemon).Acts); err != nil {
				return err
			}
			candidates = []*Daemon{acting}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot find a member that all take to be acting: %w", err)
	}
	return acting, nil
}

// find returns the candidate that has a duty, by this daemon's status.
func (d *Daemon) find(ctx context.Context, candidates []*Daemon, hasDuty func(*Daemon, api.Status) bool) (*Daemon, error) {
	status, err := d.Status(ctx)
	if err != nil {
		return nil, err
	}
	for _, candidate := range candidates {
		if hasDuty(candidate, status) {
			return candidate, nil
		}
	}
	return nil, fmt.Errorf("%s says that %q acts, and that the members are %v", d.Name, status.ActingMember, status.Members)
}
