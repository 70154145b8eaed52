package check

import (
	"fmt"
	"maps"
	"slices"
)

// Ledger holds the outcome of recording each of a series of nodes that nobody touches again.
type Ledger map[string]Outcome

// Kept fails if the recorded names lack an acknowledged one, or include one that was refused.
func (l Ledger) Kept(recorded []string) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(l)) {
		switch present := slices.Contains(recorded, name); {
		case l[name] == Done && !present:
			faults = append(faults, fmt.Errorf("node %s was acknowledged, and is gone", name))
		case l[name] == Refused && present:
			faults = append(faults, fmt.Errorf("node %s was refused, and is recorded", name))
		}
	}
	return firstFew(faults)
}
