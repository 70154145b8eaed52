package account

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These build CEL expressions. Go's quoted strings are valid CEL strings.

func allOf(terms ...string) string { return "(" + strings.Join(terms, " &&\n") + ")" }

func anyOf(terms ...string) string { return "(" + strings.Join(terms, " ||\n") + ")" }

func named(name string) string { return fmt.Sprintf("request.?name.orValue('') == %q", name) }

// unchanged holds if an update leaves a part of the object as it was, but for some fields.
func unchanged(part string, except ...string) string {
	return sameUnless("variables.new."+part, "variables.old."+part, "k in "+listLiteral(except))
}

// sameUnless holds if two maps differ only in keys k that are exempt.
func sameUnless(a, b, exempt string) string {
	return allOf(
		fmt.Sprintf("%[1]s.all(k, %[3]s || (k in %[2]s && %[1]s[k] == %[2]s[k]))", a, b, exempt),
		fmt.Sprintf("%[2]s.all(k, %[3]s || k in %[1]s)", a, b, exempt),
	)
}

func listLiteral(items []string) string { return "[" + strings.Join(quoteAll(items), ", ") + "]" }

func quoteAll(items []string) []string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = strconv.Quote(item)
	}
	return quoted
}

// mapLiteral takes expressions as values. Kubernetes wants them all of one type, hence dyn.
func mapLiteral(fields map[string]string) string {
	var entries []string
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		entries = append(entries, fmt.Sprintf("%q: dyn(%s)", key, fields[key]))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// selectorLiteral spells a selector as admission sees it, without its empty fields.
func selectorLiteral(selector metav1.LabelSelector) string {
	fields := map[string]string{}
	if len(selector.MatchLabels) > 0 {
		labels := map[string]string{}
		for key, value := range selector.MatchLabels {
			labels[key] = strconv.Quote(value)
		}
		fields["matchLabels"] = mapLiteral(labels)
	}
	var requirements []string
	for _, r := range selector.MatchExpressions {
		requirement := map[string]string{"key": strconv.Quote(r.Key), "operator": strconv.Quote(string(r.Operator))}
		if len(r.Values) > 0 {
			requirement["values"] = listLiteral(r.Values)
		}
		requirements = append(requirements, mapLiteral(requirement))
	}
	if len(requirements) > 0 {
		fields["matchExpressions"] = "[" + strings.Join(requirements, ", ") + "]"
	}
	return mapLiteral(fields)
}
