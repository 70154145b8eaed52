package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// targets collects each figure that has a bound.
type targets struct {
	rows   [][]string
	missed bool
}

func (t *targets) atMost(what string, got, bound float64) {
	t.add(what, got, "at most", bound, got <= bound)
}

func (t *targets) atLeast(what string, got, bound float64) {
	t.add(what, got, "at least", bound, got >= bound)
}

func (t *targets) add(what string, got float64, relation string, bound float64, met bool) {
	result := "met"
	if !met {
		result, t.missed = "MISSED", true
	}
	t.rows = append(t.rows, []string{what, fmt.Sprintf("%.2f", got), fmt.Sprint(relation, " ", bound), result})
}

func (t *targets) print() error {
	printTable([]string{"target", "measured", "bound", ""}, t.rows...)
	if t.missed {
		return errors.New("a target was missed")
	}
	return nil
}

func printTable(header []string, rows ...[]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table)
	for _, row := range slices.Concat([][]string{header}, rows) {
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
}

func median(samples []time.Duration) time.Duration {
	if len(samples) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

func ratio[T time.Duration | int](a, b T) float64 { return float64(a) / float64(b) }

func millis(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }

func mebibytes(bytes int) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

// flat is the most that a figure may grow and still count as unchanged, given the noise of a shared machine.
const flat = 1.25
