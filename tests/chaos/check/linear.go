package check

import (
	"errors"
	"fmt"
	"io"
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
		return errors.Join(fmt.Errorf("no order of the %d operations explains their answers", len(ops)), porcupine.Visualize(model, info, page))
	default:
		return fmt.Errorf("found no order of the %d operations within %s", len(ops), searchTimeout)
	}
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
