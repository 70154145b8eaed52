package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// ambushDelay leaves time for an election and a write, and for check.InFlight after them.
const ambushDelay = 7 * time.Second

// open forms the cluster, and puts it through what chance seldom brings about.
func (s *storm) open(ctx context.Context, rollBacks bool) error {
	for i, m := range s.members {
		if err := errors.Join(s.enrol(ctx, m, ambushDelay), m.note()); err != nil {
			return err
		}
		for _, m := range s.members[:i+1] {
			m.Freeze()
			err := harness.Until(ctx, m.snapshot)
			if m.Thaw(); err != nil {
				return err
			}
		}
	}
	// Of two members, only the voter can write.
	if s.Members > 2 {
		if err := s.ambush(ctx); err != nil {
			return err
		}
	}
	if err := s.deploy(ctx, stormDelay); err != nil || !rollBacks {
		return err
	}
	return s.relapse(ctx, int(s.Seed%2))
}

// relapse rolls the founder back to when it had the only vote, and writes through
// it until it is further along than the others. Snapshot 0 is from before anyone
// joined. Snapshot 1 lists the second member, and the founder is removed first.
// Among five the second member misses that, and on its return hears only from the founder.
func (s *storm) relapse(ctx context.Context, snapshot int) (err error) {
	founder, second := s.members[0], s.members[1]
	in := &incident{began: time.Now(), victim: founder, anchor: s.members[s.Members-1]}
	s.log.Printf("  0 roll %s back to snapshot %d, and write through it", founder.Name, snapshot)
	unaware := snapshot == 1 && s.Members >= 5
	if unaware {
		second.Kill()
	}
	if snapshot == 1 {
		in.out, s.removed = []*member{founder}, []key{founder.key}
		if err := harness.Until(ctx, func(ctx context.Context) error { return in.anchor.remove(ctx, founder) }); err != nil {
			return err
		}
	}
	if _, err := s.strike(ctx, fault{kind: rollFarBack, pick: snapshot}, in); err != nil {
		return err
	}
	for i := uint64(0); i < 40 && s.clients.enter(ctx, founder, i) == check.Done; {
		i++
	}
	heal := nothingToHeal
	if unaware {
		if heal, err = s.inflict(ctx, fault{kind: split}, second); err == nil {
			err = second.Start(ctx)
		}
	}
	notify.Sleep(ctx, 3*calm)
	if err != nil {
		return err
	}
	return cmp.Or(heal(ctx), s.review(ctx, in))
}

// ambush cuts the acting member off from the others, but not from Kubernetes, while it
// waits to lower the floor. Behind its back the node returns, and then one more is added.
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
	notify.Sleep(ctx, time.Until(due))
	if err := errors.Join(s.insist(ctx, other, promote(1)), s.awaitMin(ctx, fixed+2)); err != nil {
		return fmt.Errorf("cannot raise the floor while the acting member is cut off: %w", err)
	}
	notify.Sleep(ctx, calm)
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
