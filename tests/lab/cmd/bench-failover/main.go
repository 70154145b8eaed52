// Command bench-failover measures the queries that are lost when a node dies,
// or a pod goes wrong. It fails if dnsfloor misses its aim.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dnsfloor/dnsfloor/tests/lab"
)

func main() {
	names := flag.String("cases", "", "the cases to run, separated by commas; all if empty")
	chart := flag.String("chart", "", "the SVG file to draw")
	flag.Parse()
	if err := run(*names, *chart); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(names, chart string) error {
	chosen, err := choose(names)
	if err != nil {
		return err
	}
	if lab.Isolated() {
		measurements, err := measure(context.Background(), chosen)
		return errors.Join(err, json.NewEncoder(os.Stdout).Encode(measurements))
	}
	var results []result
	for _, group := range groupByLab(chosen) {
		measured, err := measureApart(group)
		results = append(results, measured...)
		if err != nil {
			return errors.Join(err, report(os.Stdout, results))
		}
	}
	if err := report(os.Stdout, results); err != nil {
		return err
	}
	if chart != "" {
		if err := os.WriteFile(chart, draw(results), 0o644); err != nil {
			return err
		}
	}
	var misses []error
	for _, r := range results {
		misses = append(misses, r.check())
	}
	return errors.Join(misses...)
}

func choose(names string) ([]scenario, error) {
	all := scenarios()
	if names == "" {
		return all, nil
	}
	var known []string
	for _, s := range all {
		known = append(known, s.Name)
	}
	var chosen []scenario
	for name := range strings.SplitSeq(names, ",") {
		at := slices.Index(known, name)
		if at < 0 {
			return nil, fmt.Errorf("cannot run case %q: choose from %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[at])
	}
	return chosen, nil
}

// groupByLab gives each death a lab of its own. Faults are mended, so they share one.
func groupByLab(chosen []scenario) (groups [][]scenario) {
	var mendable []scenario
	for _, s := range chosen {
		if s.Fault != "" {
			mendable = append(mendable, s)
		} else {
			groups = append(groups, []scenario{s})
		}
	}
	if len(mendable) > 0 {
		groups = append(groups, mendable)
	}
	return groups
}

// measureApart runs a group in a new lab. If that fails, it still returns what was measured.
func measureApart(group []scenario) ([]result, error) {
	var names []string
	for _, s := range group {
		names = append(names, s.Name)
	}
	var output bytes.Buffer
	code, err := lab.Isolate(&output, "-cases", strings.Join(names, ","))
	if err != nil {
		return nil, err
	}
	var measurements []measurement
	err = json.Unmarshal(output.Bytes(), &measurements)
	var results []result
	for i, m := range measurements {
		results = append(results, result{group[i], m})
	}
	if code != 0 {
		err = fmt.Errorf("cannot measure case %s: its lab failed", names[min(len(results), len(names)-1)])
	}
	return results, err
}

func report(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCase\tDNS\tSent\tLost\tLosses end\tPod marked\tLoad")
	for _, r := range results {
		for _, s := range r.Series {
			marked := "-"
			if s.Name == withDNSFloor && r.Marked > 0 {
				marked = fmt.Sprintf("%.1f s", r.Marked.Seconds())
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\t%s\n", r.Name, s.Name, len(s.Sent), len(s.Lost), s.end(), marked, r.Load)
		}
	}
	return table.Flush()
}
