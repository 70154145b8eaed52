package check

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchTimeout bounds porcupine's search. Running out of it is a failure.
const searchTimeout = time.Minute

// Linearizable fails unless one order of the operations, each taking effect
// between its call and its answer, explains every answer. On failure it draws
// the longest orders that it found, as a web page.
func Linearizable(h History, page io.Writer) error {
	var ops []porcupine.Operation
	for _, op := range h.effective() {
		ops = append(ops, porcupine.Operation{ClientId: op.Client, Input: op, Call: op.From.UnixNano(), Return: op.To.UnixNano()})
	}
	model := (&porcupine.NondeterministicModel{
		Init:              func() []any { return []any{Record{}} },
		Step:              func(state, op, _ any) []any { return step(state.(Record), op.(Op)) },
		DescribeOperation: func(op, _ any) string { return op.(Op).String() },
	}).ToModel()

	switch result, info := porcupine.CheckOperationsVerbose(model, ops, searchTimeout); result {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return errors.Join(fmt.Errorf("no order of the %d operations explains their answers, from %s on", len(ops), unexplained(ops, info)), porcupine.Visualize(model, info, page))
	default:
		return fmt.Errorf("found no order of the %d operations within %s", len(ops), searchTimeout)
	}
}

// unexplained returns the first answer that the longest order leaves out.
func unexplained(ops []porcupine.Operation, info porcupine.LinearizationInfo) string {
	var longest []int
	for _, order := range info.PartialLinearizations()[0] {
		if len(order) > len(longest) {
			longest = order
		}
	}
	var rest History
	for i, op := range ops {
		if !slices.Contains(longest, i) {
			rest = append(rest, op.Input.(Op))
		}
	}
	first := slices.MinFunc(rest, func(a, b Op) int { return a.To.Compare(b.To) })
	return fmt.Sprintf("%q at %s", first, clock(first.To))
}

// step returns the records that an operation may leave: none if its answer is impossible.
func step(before Record, op Op) []any {
	after := before
	after[op.Slot] = op.Roles
	switch {
	case op.Outcome == Unknown:
		return []any{before, after}
	case op.Kind == List && op.Listed == before:
		return []any{before}
	case op.Kind == Set, op.Kind == Remove && (op.Outcome == Absent) == (before[op.Slot] == 0):
		return []any{after}
	default:
		return nil
	}
}
