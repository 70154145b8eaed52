package account

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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

// selectorLiteral spells a selector as admission sees it, without its empty fields.
func selectorLiteral(selector metav1.LabelSelector) string {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&selector) // Kubernetes' own types always convert.
	return literal(fields)
}

// literal spells maps, lists and strings. Kubernetes wants a map's values all of one type, hence dyn.
func literal(value any) string {
	var items []string
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, fmt.Sprintf("%q: dyn(%s)", key, literal(value[key])))
		}
		return "{" + strings.Join(items, ", ") + "}"
	case []any:
		for _, item := range value {
			items = append(items, literal(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	default:
		return fmt.Sprintf("%q", value)
	}
}
