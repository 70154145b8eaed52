package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"sync"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// member is a machine of the rig.
type member struct {
	*harness.Daemon
	ip   netip.Addr
	disk disk

	// turn is held by the fault that has hold of the daemon.
	turn sync.Mutex
	// crashes is how often the daemon may still end by itself, because of what a fault did to its disk.
	crashes int
	// key is the one with which it last belonged to a whole cluster, and owes is what its disk must go on holding.
	key  key
	owes check.Disk

	mu        sync.Mutex
	snapshots []disk
}

// alive starts a daemon that has ended, as systemd would, and fails unless it had a reason to end.
func (m *member) alive(ctx context.Context) error {
	select {
	case <-m.Exited():
	default:
		return nil
	}
	if m.crashes == 0 {
		return fmt.Errorf("the daemon of %s ended by itself (%s)", m.Name, m.Ending())
	}
	m.crashes--
	return m.start(ctx)
}

func (m *member) start(ctx context.Context) error {
	err := m.Start(ctx)
	for ; err != nil && m.crashes > 0; m.crashes-- {
		err = m.Start(ctx)
	}
	return err
}

// snapshot copies the disk of a daemon that has ended or is frozen, unless it is between two memberships.
func (m *member) snapshot(ctx context.Context) error {
	if k, err := m.disk.key(); err != nil || !k.same(m.key) {
		return nil // It has no key.
	}
	to, err := os.MkdirTemp(m.Sandbox.Dir, m.Name+"-snapshot-")
	if err == nil {
		err = m.disk.copyTo(ctx, m.Sandbox, disk(to))
	}
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.snapshots = append(m.snapshots, disk(to))
	return nil
}

// earlier returns the member's snapshots, oldest first.
func (m *member) earlier() []disk {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.snapshots)
}

// note takes the member's key and the contents of its disk for what they should be.
func (m *member) note() error {
	var keyErr, diskErr error
	m.key, keyErr = m.disk.key()
	m.owes, diskErr = m.disk.contents()
	return errors.Join(keyErr, diskErr)
}

// remove takes another out of this member's cluster, if that lists it.
func (m *member) remove(ctx context.Context, other *member) error {
	listed, err := api.GetMembers.Call(ctx, m.StateDir, api.Nothing{})
	if err == nil && slices.ContainsFunc(listed, func(l api.Member) bool { return l.Name == other.Name }) {
		_, err = api.DeleteMember.At(other.Name).With(url.Values{"force": {"true"}}).Call(ctx, m.StateDir, api.Nothing{})
	}
	if err != nil {
		return fmt.Errorf("cannot remove %s through %s: %w", other.Name, m.Name, err)
	}
	return nil
}
