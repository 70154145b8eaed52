package charm

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOrganise(t *testing.T) {
	on := func(host string) *card { return &card{machine: machine{Name: host}} }
	joined := func(host string) *card { return &card{machine: machine{Name: host}, Member: true} }

	// The leader is d/0 throughout.
	for name, c := range map[string]struct {
		cards         map[string]*card
		before, after charter
		enrolled      []string
	}{
		"the first leader founds": {
			cards: map[string]*card{"d/0": on("a"), "d/1": on("b")},
			after: charter{Founder: "d/0"}, enrolled: []string{"d/0", "d/1"},
		},
		"a leader with no daemon does not": {
			cards: map[string]*card{"d/0": {}, "d/1": on("b")}, enrolled: []string{"d/1"},
		},
		"a later leader keeps the founder, who may have bootstrapped": {
			cards:  map[string]*card{"d/0": on("a"), "d/1": on("b")},
			before: charter{Founder: "d/1"}, after: charter{Founder: "d/1"}, enrolled: []string{"d/0", "d/1"},
		},
		"a founder that has gone is replaced": {
			cards:  map[string]*card{"d/0": on("a")},
			before: charter{Founder: "d/1"}, after: charter{Founder: "d/0"}, enrolled: []string{"d/0"},
		},
		"a leader that has yet to join has a member sponsor it": {
			cards:  map[string]*card{"d/0": on("a"), "d/1": joined("b")},
			before: charter{Founder: "d/1"}, after: charter{Sponsor: "d/1"}, enrolled: []string{"d/0", "d/1"},
		},
		"a leader that has joined takes over": {
			cards:  map[string]*card{"d/0": joined("a"), "d/1": joined("b")},
			before: charter{Sponsor: "d/1", Manifest: "m"}, after: charter{Sponsor: "d/0", Manifest: "m"}, enrolled: []string{"d/0", "d/1"},
		},
		"with every member gone, all starts again": {
			cards:  map[string]*card{"d/0": on("a")},
			before: charter{Sponsor: "d/1", Manifest: "m"}, after: charter{Founder: "d/0"}, enrolled: []string{"d/0"},
		},
		"of two units with one host name, one is let in": {
			cards: map[string]*card{"d/0": joined("a"), "d/1": on("a")},
			after: charter{Sponsor: "d/0"}, enrolled: []string{"d/0"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := peers{charter: c.before, cards: c.cards, own: c.cards["d/0"]}
			p.charter.Roster, c.after.Roster = map[string]machine{}, map[string]machine{}
			for _, unit := range c.enrolled {
				c.after.Roster[unit] = c.cards[unit].machine
			}
			for range 2 {
				p.organise("d/0")
				assert.Equal(t, c.after, p.charter)
			}
		})
	}
}
