// Package count adds to package slices the one function that it lacks.
package count

// If returns for how many items something holds.
func If[T any](items []T, holds func(T) bool) (n int) {
	for _, item := range items {
		if holds(item) {
			n++
		}
	}
	return n
}
