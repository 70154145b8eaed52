package charm

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/charm/juju"
)

// The endpoints that charmcraft.yaml declares.
const (
	principalEndpoint = "juju-info"
	peerEndpoint      = "peers"
)

// Both kinds of bag hold one JSON value, under this key.
const bagKey = "dnsfloor"

// machine identifies where a unit runs.
type machine struct {
	Name      string `json:"name,omitempty"`
	Principal string `json:"principal,omitempty"`
}

// card is what a unit tells its peers.
type card struct {
	machine
	Member bool `json:"member,omitempty"`
	// Roles is the roles option as last given to this machine.
	Roles string `json:"roles,omitempty"`
	// Tokens holds, by unit, the join tokens that this unit has handed out as sponsor.
	Tokens map[string]juju.Secret `json:"tokens,omitempty"`
}

// charter is what the leader has decided.
type charter struct {
	// Founder is the one unit that may bootstrap, while there is no cluster.
	Founder string `json:"founder,omitempty"`
	// Sponsor is the member that admits and removes others: the leader, once it has joined.
	Sponsor string `json:"sponsor,omitempty"`
	// Roster lists, by unit, the machines let in. It outlives a unit that was removed by force.
	Roster map[string]machine `json:"roster,omitempty"`
	// Manifest is the digest of the manifest last deployed.
	Manifest string `json:"manifest,omitempty"`
}

// peers is the peer relation's data.
type peers struct {
	relation juju.Relation
	charter  charter
	// own is this unit's entry in cards.
	own *card
	// cards holds every unit that has not gone.
	cards map[string]*card
	// gone lists the units on the roster that have left the model.
	gone []string
}

// meetPeers reads the peer relation.
func (u *unit) meetPeers(ctx context.Context) error {
	relations, err := juju.Relations(ctx, peerEndpoint)
	if err != nil || len(relations) == 0 {
		return err
	}
	p := &peers{relation: relations[0], cards: map[string]*card{}}
	p.charter.Roster = map[string]machine{}
	if err := unpack(ctx, p.relation.ApplicationBag, u.hook.Application(), &p.charter); err != nil {
		return err
	}
	units, err := p.relation.Units(ctx)
	if err != nil {
		return err
	}
	units = append(units, u.hook.Unit)

	// The relation omits peers that this unit has yet to hear of, and goal-state
	// omits them all. So a unit has gone only when its principal has, too.
	for _, name := range slices.Sorted(maps.Keys(p.charter.Roster)) {
		switch {
		case slices.Contains(units, name):
		case u.stays(p.charter.Roster[name].Principal):
			units = append(units, name)
		default:
			p.gone = append(p.gone, name)
		}
	}
	for _, name := range units {
		p.cards[name] = &card{Tokens: map[string]juju.Secret{}}
		if err := unpack(ctx, p.relation.UnitBag, name, p.cards[name]); err != nil {
			return err
		}
	}
	p.own, u.peers = p.cards[u.hook.Unit], p
	return nil
}

// publish writes this unit's card and the leader's charter. Juju tells the peers only of a difference.
func (u *unit) publish(ctx context.Context) error {
	if u.peers == nil {
		return nil
	}
	if err := u.peers.relation.SetUnitBag(ctx, pack(u.peers.own)); err != nil || !u.leader {
		return err
	}
	return u.peers.relation.SetApplicationBag(ctx, pack(&u.peers.charter))
}

// units lists, in order, the units that have not gone.
func (p *peers) units() []string { return slices.Sorted(maps.Keys(p.cards)) }

func pack[T card | charter](value *T) juju.Bag {
	encoded, _ := json.Marshal(value) // These types always encode.
	return juju.Bag{bagKey: string(encoded)}
}

func unpack[T card | charter](ctx context.Context, read func(context.Context, string) (juju.Bag, error), owner string, into *T) error {
	bag, err := read(ctx, owner)
	if err != nil || bag[bagKey] == "" {
		return err
	}
	if err := json.Unmarshal([]byte(bag[bagKey]), into); err != nil {
		return fmt.Errorf("cannot read the peer data of %s: %w", owner, err)
	}
	return nil
}
