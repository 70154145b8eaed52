package check

import (
	"errors"
	"fmt"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Healed is the state of things once every fault has ended, and every client.
type Healed struct {
	// Floor is what the database's record calls for, and Version is that record's.
	Floor   int
	Version intent.Version
	// Statuses has each member's, which it makes from its own copy.
	Statuses []api.Status
	// MinReplicas and Replicas are what Kubernetes holds.
	MinReplicas, Replicas int
}

// Agreed fails unless Kubernetes holds exactly the floor, and every member
// has the same record, sees all the others and names the same acting member.
func (h Healed) Agreed() error {
	var faults []error
	if h.MinReplicas != h.Floor || h.Replicas < h.Floor {
		faults = append(faults, fmt.Errorf("the floor is %d, and DNS has minReplicas %d and %d replicas", h.Floor, h.MinReplicas, h.Replicas))
	}
	for _, s := range h.Statuses {
		switch acting := h.Statuses[0].ActingMember; {
		case s.Version != h.Version || s.Floor != h.Floor:
			faults = append(faults, fmt.Errorf("%s has generation %s and a floor of %d, not %s and %d", s.Member, s.Version, s.Floor, h.Version, h.Floor))
		case !s.Quorum || slices.ContainsFunc(s.Members, func(m api.Member) bool { return m.Status != api.Online }):
			faults = append(faults, fmt.Errorf("%s sees no quorum, or not every member: %v", s.Member, s.Members))
		case acting == "" || s.ActingMember != acting:
			faults = append(faults, fmt.Errorf("%s says that %q acts, and %s that %q does", s.Member, s.ActingMember, h.Statuses[0].Member, acting))
		}
	}
	return errors.Join(faults...)
}
