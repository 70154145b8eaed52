package charm

import (
	"context"

	"github.com/dnsfloor/dnsfloor/internal/charm/juju"
)

// isLeaving reports whether this unit or its principal is being removed. No
// tool tells a subordinate its own life, so that is read from the event.
func (u *unit) isLeaving() bool {
	switch u.hook.Name {
	case "stop", "remove", principalEndpoint + "-relation-broken":
		return true
	}
	return u.hook.Departing == u.hook.Unit || !u.stays(u.hook.Principal)
}

// leave is the reconcile of a unit that is being removed. Nothing here fails
// the hook, which would hold up the removal: the sponsor prunes what is left.
func (u *unit) leave(ctx context.Context) error {
	if err := juju.SetStatus(ctx, juju.Status{Level: juju.Maintenance, Message: "being removed"}); err != nil {
		return err
	}
	if !isInstalled(ctx) {
		return nil
	}
	if u.isScalingIn() && u.observe(ctx) && len(u.daemon.Members) > 1 && u.daemon.Quorum {
		if _, err := dnsfloor(ctx, "", "cluster", "remove", u.daemon.Member); err != nil {
			juju.Log(ctx, "Cannot leave the cluster: %v", err)
		}
	}
	if u.hook.Name == "remove" {
		if err := removeSnap(ctx); err != nil {
			juju.Log(ctx, "Cannot remove the snap: %v", err)
		}
	}
	return nil
}

// isScalingIn reports whether this machine is leaving a control plane that stays.
// When dnsfloor alone is removed, or everything is, DNS keeps its size.
func (u *unit) isScalingIn() bool { return !u.stays(u.hook.Principal) && len(u.principals) > 0 }
