package check

import (
	"errors"
	"fmt"
	"slices"
)

// Disk lists the keys and databases in a member's state directory, whether in use or set aside.
type Disk []string

// Intact fails if a later look at the same disk lacks anything.
func (d Disk) Intact(later Disk) error {
	var faults []error
	for _, item := range d {
		if !slices.Contains(later, item) {
			faults = append(faults, fmt.Errorf("%s is gone", item))
		}
	}
	return firstFew(faults)
}

// Knock is one request to a member's port, with a key that is or was a member's.
type Knock struct {
	Member, Key       string
	Removed, Admitted bool
}

// ShutOut fails if a removed key was admitted. It also fails if no other was, since the refusals then prove nothing.
func ShutOut(knocks []Knock) error {
	var faults []error
	for _, k := range knocks {
		if k.Removed && k.Admitted {
			faults = append(faults, fmt.Errorf("%s lets in %s, which was removed", k.Member, k.Key))
		}
	}
	if !slices.ContainsFunc(knocks, func(k Knock) bool { return k.Admitted }) {
		faults = append(faults, errors.New("no key at all is let in"))
	}
	return firstFew(faults)
}
