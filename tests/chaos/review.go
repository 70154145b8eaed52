package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// objections are what the reviews of the incidents have found. The first ends the storm.
type objections struct{ broken, deleted, admitted, lost error }

func (o objections) any() bool { return errors.Join(o.broken, o.deleted, o.admitted, o.lost) != nil }

// review has the operator mend an incident once its round has healed, and checks what the members did about it.
func (s *storm) review(ctx context.Context, in *incident) error {
	// The operator's removals could cover up a key that had got back in.
	s.found.admitted = s.shutOut(ctx, s.others(in.victim))
	// On a busy machine the clients alone can fill the database's time, so after a while they wait for the operator.
	pause := sync.OnceValue(s.clients.pause)
	impatience := time.AfterFunc(harness.Patience/6, func() { pause() })
	s.found.broken = s.mend(ctx, in)
	impatience.Stop()
	defer pause()()

	for _, m := range s.members {
		contents, err := m.disk.contents()
		if err != nil {
			return err
		}
		if err := m.owes.Intact(contents); err != nil {
			s.found.deleted = errors.Join(s.found.deleted, fmt.Errorf("on %s: %w", m.Name, err))
		}
	}
	if s.found.broken != nil {
		return nil
	}
	if err := s.settle(ctx, in); err != nil {
		return err
	}
	s.found.lost = s.kept(ctx)

	for _, m := range s.members {
		before := m.key
		if err := errors.Join(os.RemoveAll(m.disk.path("backups")), m.note()); err != nil {
			return err
		}
		if m.crashes = 0; !m.key.same(before) && !slices.ContainsFunc(s.removed, before.same) {
			s.removed = append(s.removed, before)
		}
	}
	s.found.admitted = errors.Join(s.found.admitted, s.shutOut(ctx, s.members))
	return nil
}

// settle tells the ledger and the history what the incident excuses.
func (s *storm) settle(ctx context.Context, in *incident) error {
	nodes, err := nodesOn(ctx, in.anchor)
	if err != nil {
		return err
	}
	loss := check.Loss{Reported: in.reported, Destroyed: in.destroyed}
	for _, m := range s.members {
		names, err := m.disk.names("backups")
		if err != nil {
			return err
		}
		loss.SetAside = append(loss.SetAside, names...)
	}
	s.clients.ledger.Settle(namesOf(nodes), loss)
	if in.reported || in.lastCopy {
		s.gaps = append(s.gaps, check.Gap{Span: check.Span{From: in.began, To: time.Now()}, Record: recordOf(nodes)})
	}
	return nil
}

// newsTravels is how long members that can reach each other get to hear of a removal: ten heartbeats.
const newsTravels = 30 * time.Second

// shutOut tries every key that there has been on the ports of these members.
func (s *storm) shutOut(ctx context.Context, members []*member) error {
	ctx, cancel := context.WithTimeout(ctx, newsTravels)
	defer cancel()
	return harness.Until(ctx, func(ctx context.Context) error {
		var knocks []check.Knock
		for _, m := range members {
			// Its own key shows that the request is one that the port answers.
			for i, k := range slices.Concat([]key{m.key}, s.removed) {
				knocks = append(knocks, check.Knock{Member: m.Name, Key: k.String(), Removed: i > 0, Admitted: m.admits(ctx, k)})
			}
		}
		return check.ShutOut(knocks)
	})
}

// admits reports whether the member's port answers, for this key, a question that is for members alone.
func (m *member) admits(ctx context.Context, k key) bool {
	identity, err := k.Credentials.Identity()
	if err != nil {
		return false
	}
	config := identity.Client("")
	config.InsecureSkipVerify, config.VerifyConnection = true, nil // The refusal has to be the member's.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+m.Address+"/1.0/member/view", strings.NewReader("{}"))
	if err != nil {
		return false
	}
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
