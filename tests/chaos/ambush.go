package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// ambushDelay leaves time for an election and a write, and for check.InFlight after them.
const ambushDelay = 7 * time.Second

// ambush opens every storm with what chance seldom brings about. The acting
// member is cut off from the others, but not from Kubernetes, while it waits to
// lower the floor. Behind its back the node returns, and then one more is added.
// What it lists and writes meanwhile is judged with the rest. The raise must not
// wait for the cut to heal.
func (s *storm) ambush(ctx context.Context) error {
	promote := func(slot int) check.Op { return check.Op{Kind: check.Set, Slot: slot, Roles: check.Control} }
	if err := errors.Join(s.insist(ctx, s.members[0], promote(0)), s.awaitMin(ctx, fixed+1)); err != nil {
		return err
	}
	victim, err := s.holderOf(ctx, theActingMember)
	if err != nil {
		return err
	}
	if err := errors.Join(s.insist(ctx, victim, check.Op{Kind: check.Remove}), harness.Until(ctx, s.shrinkPending)); err != nil {
		return err
	}

	s.log.Printf("  0 isolate %s, acting, with a shrink pending", victim.Name)
	due := time.Now().Add(ambushDelay)
	heal, err := s.inflict(ctx, fault{kind: isolateMember}, victim)
	if err != nil {
		return err
	}
	other := s.others(victim)[0]
	if err := s.insist(ctx, other, promote(0)); err != nil {
		return err
	}
	var listing sync.WaitGroup
	defer listing.Wait()
	listing.Go(func() { s.clients.do(ctx, victim, check.Op{Client: 1, Kind: check.List}) })
	sleep(ctx, time.Until(due))
	if err := errors.Join(s.insist(ctx, other, promote(1)), s.awaitMin(ctx, fixed+2)); err != nil {
		return fmt.Errorf("cannot raise the floor while the acting member is cut off: %w", err)
	}
	sleep(ctx, calm)
	return heal(ctx)
}

// insist repeats an operation until it is answered.
func (s *storm) insist(ctx context.Context, m *member, op check.Op) error {
	return harness.Until(ctx, func(ctx context.Context) error {
		if ended := s.clients.do(ctx, m, op); ended.Outcome == check.Refused || ended.Outcome == check.Unknown {
			return fmt.Errorf("through %s, %s", m.Name, ended)
		}
		return nil
	})
}

func (r *rig) shrinkPending(ctx context.Context) error {
	dns, err := r.DNS(ctx)
	if err != nil {
		return err
	}
	if memory, _ := plan.MemoryOn(dns.HPA); memory.Shrink.To == 0 {
		return errors.New("no shrink is pending")
	}
	return nil
}
