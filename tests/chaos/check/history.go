// Package check judges what a chaos run recorded. It is pure, so that each
// check can be shown to fail on a history made by hand.
package check

import (
	"fmt"
	"slices"
	"time"
)

// Slots is how many nodes the clients contend for.
const Slots = 6

// Roles is a set of roles, one bit for each. Zero means that the node is not recorded.
type Roles uint8

// Control is the one role that counts towards the floor.
const Control Roles = 1

// Record holds the roles of the contended nodes.
type Record [Slots]Roles

// Controls counts the control nodes.
func (r Record) Controls() int {
	count := 0
	for _, roles := range r {
		count += int(roles & Control)
	}
	return count
}

// Kind is what an operation asks for.
type Kind string

// The operations on the record.
const (
	Set    Kind = "set"
	Remove Kind = "remove"
	List   Kind = "list"
)

// Outcome is what a client learned.
type Outcome string

// The outcomes of an operation.
const (
	Done Outcome = "done"
	// Absent is the answer to removing a node that is not recorded.
	Absent Outcome = "absent"
	// Refused is a failure after which the daemon promises that nothing was stored.
	Refused Outcome = "refused"
	// Unknown is a write whose daemon died, or said that it may have been stored.
	Unknown Outcome = "unknown"
)

// Span is a stretch of time.
type Span struct{ From, To time.Time }

// Op is one request of one client, from its call to its answer.
type Op struct {
	Span
	Client  int
	Kind    Kind
	Slot    int    // for Set and Remove
	Roles   Roles  // for Set
	Listed  Record // for List
	Outcome Outcome
}

func (o Op) String() string {
	switch o.Kind {
	case List:
		return fmt.Sprintf("list: %v", o.Listed)
	case Set:
		return fmt.Sprintf("set %d to %d: %s", o.Slot, o.Roles, o.Outcome)
	default:
		return fmt.Sprintf("remove %d: %s", o.Slot, o.Outcome)
	}
}

// History is every operation on the contended nodes, which start unrecorded.
type History []Op

// effective leaves out what was refused, and lets each unknown write last until
// an operation that began after it failed has been answered. It cannot take effect
// later than that: its commit was sent under the write lock, which that operation needed too.
func (h History) effective() History {
	ops := slices.DeleteFunc(slices.Clone(h), func(o Op) bool { return o.Outcome == Refused })
	for i, unknown := range ops {
		if unknown.Outcome != Unknown {
			continue
		}
		settled := unknown.To.Add(24 * time.Hour)
		for _, later := range ops {
			if later.Outcome != Unknown && later.From.After(unknown.To) && later.To.Before(settled) {
				settled = later.To
			}
		}
		ops[i].To = settled
	}
	return ops
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }
