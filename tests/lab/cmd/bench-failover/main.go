// Command bench-failover measures the queries that are lost when a node dies.
// It fails if dnsfloor misses its aim.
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
		r, err := chosen[0].measure(context.Background())
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(r)
	}
	var results []result
	for _, s := range chosen {
		fmt.Fprintf(os.Stderr, "\n%s: %s\n", s.Name, s.Title)
		r, err := measureApart(s)
		if err != nil {
			return fmt.Errorf("cannot measure case %s: %w", s.Name, err)
		}
		results = append(results, r)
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

// measureApart gives the scenario a lab of its own.
func measureApart(s scenario) (result, error) {
	r := result{scenario: s}
	var output bytes.Buffer
	code, err := lab.Isolate(&output, "-cases", s.Name)
	if err != nil {
		return r, err
	}
	if code != 0 {
		return r, errors.New("its lab failed")
	}
	err = json.Unmarshal(output.Bytes(), &r.measurement)
	return r, err
}

func report(w io.Writer, results []result) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nCase\tDNS\tSent\tLost\tLosses end\tPod marked\tLoad")
	for _, r := range results {
		for _, s := range r.Series {
			marked := "-"
			if s.Name == withDNSFloor {
				marked = fmt.Sprintf("%.1f s", r.Marked.Seconds())
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\t%s\t%s\n", r.Name, s.Name, len(s.Sent), len(s.Lost), s.end(), marked, r.Load)
		}
	}
	return table.Flush()
}
