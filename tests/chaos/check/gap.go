package check

import "time"

// Gap is a time in which the record was allowed to go back or to fork. No operation outlasts it.
type Gap struct {
	Span
	// Record is what the members agreed on at its end.
	Record Record
}

// Without leaves out the answers given in the gaps. In their place, each gap
// empties the record at some moment, and at its end writes what was agreed on.
func (h History) Without(gaps []Gap) History {
	for _, gap := range gaps {
		var rest History
		for _, op := range h {
			switch {
			case op.To.Before(gap.From) || op.From.After(gap.To):
				rest = append(rest, op)
			case op.From.Before(gap.From) && op.Kind != List && op.Outcome != Refused:
				// An answer from before the gap may have seen it.
				op.To, op.Outcome = gap.From.Add(-time.Nanosecond), Unknown
				rest = append(rest, op)
			}
		}
		end := gap.To.Add(time.Nanosecond)
		for slot, roles := range gap.Record {
			rest = append(rest,
				Op{Span: gap.Span, Kind: Set, Slot: slot, Outcome: Done},
				Op{Span: Span{end, end}, Kind: Set, Slot: slot, Roles: roles, Outcome: Done})
		}
		h = rest
	}
	return h
}
