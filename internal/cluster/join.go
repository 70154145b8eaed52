package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/cluster/trust"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/rpc"
)

// A join has two steps. The application gets the joiner a certificate, and
// changes nothing in the cluster. With that on its disk and its port open, the
// joiner asks for admission: one transaction that spends the token and records
// the member and its node. So whenever the joiner dies, either the cluster has
// no trace of it, or it is a member that will carry on when it starts again.

const (
	joinStepTimeout = quorumTimeout + 5*time.Second
	// joinLifetime is longer than any admission can stay under way.
	joinLifetime = time.Minute
	// joinRounds is how often each member is tried.
	joinRounds = 3
)

// Join makes this daemon a member of the token's cluster. It is safe to repeat.
// A member of an epoch that a recovery has ended may join too; its data is kept as a backup.
func (c *Cluster) Join(ctx context.Context, who, token string, e api.Enrolment) error {
	t, app, err := c.application(who, token, e)
	if err != nil {
		return err
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	id := identity{Invitation: t.Secret.Fingerprint(), Credentials: trust.Credentials{Key: trust.NewKey()}}
	old := c.current.Load()
	switch {
	case old == nil:
	case old.isMember() && old.id.Invitation == id.Invitation && (e.Address == "" || app.Address == old.self.Address):
		return nil
	case old.isMember() && !old.supersededBy(t):
		return errAlreadyMember(old)
	case !old.joined() && old.self.Name == app.Name && old.self.Address == app.Address:
		// The earlier attempt may have been admitted after all.
		id.Credentials.Key, app.ID = old.id.Credentials.Key, old.self.ID
	}
	app.Key = id.Credentials.Key.Public()
	id.Member = app.member()

	offer, err := askAny(ctx, t.Addresses, func(ctx context.Context, address string) (offer, error) {
		return rpc.Call[offer](ctx, oneOff(trust.JoinClient(t.Authority, t.Keys...)), rpc.MaxMessage, http.MethodPost, address, routeJoin, app)
	})
	if err != nil {
		return err
	}
	if slices.Contains(offer.Members, id.Member) && old != nil {
		// The earlier attempt was admitted. dqlite may already rely on this node's log, so the session must stay.
		return c.beAdmitted(ctx, old, offer.Contact, app)
	}
	id.Credentials.Authority, id.Credentials.Certificate = offer.Authority, offer.Certificate
	backup, err := c.replace(app.Address, func(dir membershipDir) error {
		if _, err := id.Credentials.Identity(); err != nil {
			return err
		}
		return dir.write(id, record{State: store.State{Members: offer.Members}})
	})
	if err != nil {
		return err
	}
	if backup != "" {
		c.config.Log.Warn("set the earlier membership aside", "backup", backup)
	}
	return c.beAdmitted(ctx, c.current.Load(), offer.Contact, app)
}

func (c *Cluster) application(who, token string, e api.Enrolment) (trust.Token, application, error) {
	t, err := trust.ParseToken(token)
	if err != nil {
		return t, application{}, err
	}
	name, err := manifest.ParseName(t.Name)
	if err != nil || len(t.Addresses) > maxContacts || slices.ContainsFunc(t.Addresses, malformedAddress) {
		return t, application{}, trust.ErrMalformedToken
	}
	if e.Name != "" && !strings.EqualFold(e.Name, name) {
		return t, application{}, fmt.Errorf(`the token is for %q, not %q; leave out --name, or run "dnsfloor cluster add" for that name`, name, e.Name)
	}
	address, err := resolveAddress(e.Address, api.DefaultPort)
	return t, application{
		Format: format, Secret: t.Secret, Name: name, Address: address, Own: e.Own(), Who: who, Clock: c.now(), ID: newNodeID(),
	}, err
}

func malformedAddress(address string) bool {
	_, err := netip.ParseAddrPort(address)
	return err != nil
}

// supersededBy reports whether the token's cluster may be this member's own, gone on without it.
// If it still lists the member, it refuses the application.
func (s *session) supersededBy(t trust.Token) bool {
	in := s.state().Intent
	recovered := t.Authority != trust.FingerprintOf(s.id.Credentials.Authority)
	return t.Cluster == in.Cluster && t.Epoch >= in.Version.Epoch && (recovered || t.Name == s.self.Name)
}

func (c *Cluster) beAdmitted(ctx context.Context, s *session, contact string, app application) error {
	addresses := []string{contact}
	for _, p := range s.others() {
		if p.Address != contact && len(addresses) < maxContacts {
			addresses = append(addresses, p.Address)
		}
	}
	state, err := askAny(ctx, addresses, func(ctx context.Context, address string) (store.State, error) {
		s.applied.Store(new(time.Now()))
		return rpc.Call[store.State](ctx, s.transport, rpc.MaxMessage, http.MethodPut, address, routeJoin, app)
	})
	if err == nil {
		s.learn(fromDatabase, state)
	}
	switch {
	case s.joined():
	case rpc.Refused(err):
		return errors.Join(err, c.leave(s))
	default:
		return fmt.Errorf("cannot tell whether the join went through: %w; it is safe to repeat with the same token", err)
	}
	s.log.Info("joined a cluster", "cluster", s.state().Intent.Cluster, "name", s.self.Name, "address", s.self.Address)

	// The leader would get to it, but the operator may count on this member's vote as soon as the command returns.
	ctx, cancel := s.bound(ctx, quorumTimeout)
	defer cancel()
	if err := s.requestArrange(ctx); err != nil {
		s.log.Warn("this member has no role in dqlite yet", "cause", err)
	}
	return nil
}

func (s *session) joinOverdue() bool { return time.Since(*s.applied.Load()) > joinLifetime }

// askAny returns the first answer or refusal of the members at these addresses.
func askAny[Out any](ctx context.Context, addresses []string, ask func(context.Context, string) (Out, error)) (Out, error) {
	return backoff.Retry(ctx, func() (out Out, first error) {
		for _, address := range addresses {
			step, cancel := context.WithTimeout(ctx, joinStepTimeout)
			out, err := ask(step, address)
			cancel()
			switch {
			case err == nil:
				return out, nil
			case rpc.Refused(err) || errors.Is(err, api.ErrNoQuorum):
				return out, backoff.Permanent(err)
			case first == nil:
				first = fmt.Errorf(`%w; check that a member is running there, or get a new token with "dnsfloor cluster add"`, err)
			}
		}
		return out, first
	}, backoff.WithMaxTries(joinRounds), backoff.WithBackOff(backoff.NewConstantBackOff(300*time.Millisecond)))
}
