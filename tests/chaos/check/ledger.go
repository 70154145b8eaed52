package check

import (
	"fmt"
	"maps"
	"slices"
)

// Ledger holds the outcome of recording each of a series of nodes that nobody touches again.
type Ledger map[string]Outcome

// What [Ledger.Settle] makes of a write.
const (
	// Shared is a write that was in the record while the cluster was whole. Nothing excuses its loss.
	Shared Outcome = "shared"
	// Lost is an acknowledged write whose loss was reported, or that no design could have kept.
	Lost Outcome = "lost"
)

// Loss says which of the writes since the cluster was last whole may be gone.
type Loss struct {
	// Reported is set if the operator was told that the record went back or forked.
	Reported bool
	// SetAside are the names in the members' backups.
	SetAside []string
	// Destroyed are the names that were on no disk but the one that a fault took.
	Destroyed []string
}

// Settle goes through the ledger once the cluster is whole again. A loss that it does not excuse is left for Kept.
func (l Ledger) Settle(recorded []string, loss Loss) {
	for name, outcome := range l {
		switch present := slices.Contains(recorded, name); {
		case present && (outcome == Done || outcome == Unknown):
			l[name] = Shared
		case outcome == Done && (loss.Reported && slices.Contains(loss.SetAside, name) || slices.Contains(loss.Destroyed, name)):
			l[name] = Lost
		}
	}
}

// Kept fails if the recorded names lack an acknowledged one, or include one that was refused or given up.
func (l Ledger) Kept(recorded []string) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(l)) {
		switch present := slices.Contains(recorded, name); {
		case l[name] == Done && !present:
			faults = append(faults, fmt.Errorf("node %s was acknowledged, and is gone", name))
		case l[name] == Shared && !present:
			faults = append(faults, fmt.Errorf("node %s was recorded while the cluster was whole, and is gone", name))
		case (l[name] == Refused || l[name] == Lost) && present:
			faults = append(faults, fmt.Errorf("node %s was %s, and is recorded", name, l[name]))
		}
	}
	return firstFew(faults)
}

// Count returns how many writes have an outcome.
func (l Ledger) Count(outcome Outcome) (count int) {
	for _, o := range l {
		if o == outcome {
			count++
		}
	}
	return count
}
