package charm

import "context"

// organise has the leader bring the charter up to date.
func (u *unit) organise(context.Context) error {
	if u.peers != nil && u.leader {
		u.peers.organise(u.hook.Unit)
	}
	return nil
}

func (p *peers) organise(leader string) {
	c := &p.charter
	for _, unit := range p.units() {
		if card := p.cards[unit]; card.Name != "" && p.namesake(unit) == "" {
			c.Roster[unit] = card.machine
		}
	}

	// Juju may elect a unit that has yet to join, and only a member can make its token.
	switch sponsor := p.cards[c.Sponsor]; {
	case p.own.Member:
		c.Sponsor = leader
	case sponsor == nil || !sponsor.Member:
		c.Sponsor = p.firstMember()
	}

	_, enrolled := c.Roster[leader]
	switch {
	case c.Sponsor != "":
		c.Founder = ""
	case p.cards[c.Founder] == nil && enrolled:
		// There has been no cluster yet, or all its members have gone.
		c.Founder, c.Manifest = leader, ""
	}
}

// firstMember returns a unit that has joined, if there is one.
func (p *peers) firstMember() string {
	for _, unit := range p.units() {
		if p.cards[unit].Member {
			return unit
		}
	}
	return ""
}

// namesake returns another unit that is on the roster under this one's name, if there is one.
func (p *peers) namesake(unit string) string {
	for _, other := range p.units() {
		if entry, enrolled := p.charter.Roster[other]; enrolled && other != unit && entry.Name == p.cards[unit].Name {
			return other
		}
	}
	return ""
}
