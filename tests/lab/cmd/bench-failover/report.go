package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// report prints a row for each DNS in each run, and then how many runs of each case met their aims.
func report(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCase\tRun\tDNS\tSent\tLost\tLosses end\tMarked\tNext leader\tReplaced\tLost on return\tLoad")
	cases := byCase(results)
	for _, r := range slices.Concat(cases...) {
		for _, s := range r.Series {
			times := "\t\t"
			if s.Name == withDNSFloor {
				times = seconds(r.Marked) + "\t" + seconds(r.Successor) + "\t" + seconds(r.Whole)
			}
			fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\t%s\t%s\t%d\t%s\n",
				r.Name, r.Run, s.Name, len(s.Sent), len(s.Lost), s.end(), times, s.LostOnReturn, r.Load)
		}
	}
	fmt.Fprintln(table)
	for _, runs := range cases {
		met := slices.DeleteFunc(slices.Clone(runs), func(r result) bool { return r.check() != nil })
		fmt.Fprintf(table, "%s\tmet its aims in %d of %d\n", runs[0].Name, len(met), len(runs))
	}
	return table.Flush()
}

func seconds(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f s", d.Seconds())
}
