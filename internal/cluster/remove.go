package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/canonical/go-dqlite/v3/client"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/store"
)

const removeTimeout = 20 * time.Second

// removal asks the leader to remove one member.
type removal struct {
	Member Member `json:"member"`
	Who    string `json:"who"`
	Force  bool   `json:"force"`
}

// Remove takes a member and its node out of the cluster. One that does not
// answer needs force, and so does the last, whose data is then kept as a backup.
func (c *Cluster) Remove(ctx context.Context, who, name string, force bool) (Member, error) {
	s, err := c.member()
	if err != nil {
		return Member{}, err
	}
	state, err := s.transact(ctx, unchanged)
	if err != nil {
		return Member{}, err
	}
	m, err := findMember(state, name)
	if err != nil {
		return Member{}, err
	}
	if m != s.self {
		return m, s.remove(ctx, removal{Member: m, Who: who, Force: force})
	}

	unlock, err := c.lock(ctx)
	if err != nil {
		return Member{}, err
	}
	defer unlock()
	switch {
	case c.current.Load() != s:
		return Member{}, ErrNotMember
	case len(state.Members) == 1:
		return m, c.dissolve(s, force)
	}
	// The leader's word that it is done may be refused along with everything else that is for members.
	if err := s.remove(ctx, removal{Member: m, Who: who, Force: force}); err != nil && s.isMember() {
		return Member{}, err
	}
	return m, c.leave(s)
}

func findMember(state store.State, name string) (Member, error) {
	meant := strings.ToLower(name)
	if node, err := state.Intent.Find(name); err == nil {
		meant = node.Name
	} else if !errors.Is(err, plan.ErrNoSuchNode) {
		return Member{}, err
	}
	at := slices.IndexFunc(state.Members, func(m Member) bool { return m.Name == meant })
	if at < 0 {
		return Member{}, fmt.Errorf(`%w as %q among the members; "dnsfloor cluster list" shows them, `+
			`and "dnsfloor node remove" forgets any other node`, plan.ErrNoSuchNode, name)
	}
	return state.Members[at], nil
}

func (c *Cluster) dissolve(s *session, force bool) error {
	if !force {
		return fmt.Errorf(`%s is the last member, and the cluster would end with it; run "dnsfloor release" and "dnsfloor disconnect", then add --force`, s.self.Name)
	}
	if err := s.stop(); err != nil {
		return err
	}
	backup, err := c.dir.backUp(c.now())
	if err == nil {
		c.config.Log.Warn("the last member has left, and the cluster has ended", "backup", backup)
	}
	return errors.Join(err, c.resume(nil))
}

func (s *session) remove(ctx context.Context, r removal) error {
	ctx, cancel := s.bound(ctx, removeTimeout)
	defer cancel()
	err := askLeader(ctx, s, routeRemove, r, s.removeNow)
	if err == nil && r.Member != s.self && s.copy.Load().peers[r.Member.Key] != nil {
		_, _ = s.transact(ctx, unchanged) // The leader's push was slow. The removal stands even if this fails.
	}
	return err
}

func (s *session) serveRemove(r *http.Request, in removal) (struct{}, error) {
	// A member that removes itself loses its request's context halfway.
	return struct{}{}, s.removeNow(context.WithoutCancel(r.Context()), in)
}

// removeNow first relieves the member of its duties, while it can still vote for that, and only then shuts it out.
func (s *session) removeNow(ctx context.Context, r removal) error {
	return s.lead(ctx, func(l *leadership, ctx context.Context) error {
		state, err := s.transact(ctx, unchanged)
		if err != nil || !slices.Contains(state.Members, r.Member) {
			return err
		}
		_, answers := l.views[r.Member.ID]
		switch {
		case r.Member == s.self:
			return l.abdicate(ctx)
		case !answers && !r.Force:
			return refuse("%s does not answer; start it, or add --force if it is gone for good", r.Member.Name)
		}
		if err := l.relieve(ctx, r.Member); err != nil {
			return err
		}
		state, err = s.transact(ctx, func(_ context.Context, tx *store.Tx) error {
			const why = "cluster remove"
			if !slices.Contains(tx.Members, r.Member) {
				return nil
			}
			after := tx.Intent.WithoutNode(r.Member.Name)
			tx.Record(entries(s.now(), r.Who, memberChange(r.Member.Name, r.Member.Address, "", why))...)
			tx.Record(entries(s.now(), r.Who, plan.Changes(tx.Intent, after, why)...)...)
			tx.Intent = after
			tx.Members = slices.DeleteFunc(slices.Clone(tx.Members), func(m Member) bool { return m == r.Member })
			return nil
		})
		if err != nil {
			return err
		}
		s.log.Info("removed a member", "name", r.Member.Name)
		if answers {
			s.dismiss(ctx, r.Member, state.Revision)
		}
		_ = l.arrange(ctx) // The next round does it otherwise.
		return nil
	})
}

// relieve makes a member a spare, having made sure that the rest keep a quorum.
func (l *leadership) relieve(ctx context.Context, m Member) error {
	if err := l.matchMembers(ctx); err != nil {
		return err
	}
	// A dead voter goes first: while it counts, demoting a live one could cost the quorum.
	if !l.views[m.ID].Fit {
		return l.demote(ctx, m)
	}
	rest, err := l.assignRoles(ctx, m.ID)
	if err != nil {
		return err
	}
	if !majority(rest, func(id uint64) bool { return l.views[id].Fit }) {
		return refuse("without %s too few members answer to keep a quorum; first start or remove those that are unreachable", m.Name)
	}
	return l.demote(ctx, m)
}

func (l *leadership) demote(ctx context.Context, m Member) error {
	nodes, err := l.dqlite.Cluster(ctx)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.ID == m.ID {
			return l.assign(ctx, n, client.Spare)
		}
	}
	return nil
}
