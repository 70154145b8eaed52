package manifest

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

// ParseName checks that a machine's name is a DNS name, and returns it in lower case with no trailing dot.
func ParseName(text string) (string, error) {
	name := foldName(text)
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", fmt.Errorf("%s is not a host name; use at most %d letters, digits, hyphens and dots, as in ctl01 or ctl01.example.com",
			quote(text), validation.DNS1123SubdomainMaxLength)
	}
	return name, nil
}

// ShortName returns a name without its domain.
func ShortName(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}

// SameMachine reports whether two names differ by a domain at most.
func SameMachine(a, b string) bool { return a == b || a == ShortName(b) || ShortName(a) == b }

// Lists reports whether one of the nodes is the named machine.
func Lists(nodes []Node, name string) bool {
	return slices.ContainsFunc(nodes, func(node Node) bool { return SameMachine(node.Name, name) })
}

// parsePattern checks that a pattern is one of path.Match's, and that a host name could fit it.
func parsePattern(text string) (string, error) {
	// Shells negate a class with !, which path.Match would take for one of its characters.
	pattern := strings.ReplaceAll(foldName(text), "[!", "[^")
	_, err := path.Match(pattern, "")
	foreign := strings.Trim(pattern, "abcdefghijklmnopqrstuvwxyz0123456789-.*?[^]")
	if err != nil || pattern == "" || foreign != "" || len(pattern) > validation.DNS1123SubdomainMaxLength || fitsNothing(pattern) {
		return "", fmt.Errorf(`%s is not a pattern of host names; use *, ? and [0-9] as a shell does, as in "cmp*"`, quote(text))
	}
	return pattern, nil
}

// fitsNothing spots a regular expression's anchor, and a dot that no name ends with.
func fitsNothing(pattern string) bool {
	return strings.HasPrefix(pattern, "^") || strings.HasSuffix(pattern, ".")
}

func foldName(text string) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSpace(text), "."))
}

const maxNames, maxDNSName = 8, 253

var hostName = regexp.MustCompile(`^[\w-]{1,63}(\.[\w-]{1,63})*\.?$`)

// ValidNames says why names cannot be looked up, if they cannot.
func ValidNames(names []string) error {
	if len(names) > maxNames {
		return fmt.Errorf("cannot look up %d names; give at most %d", len(names), maxNames)
	}
	for _, name := range names {
		if !hostName.MatchString(name) || len(name) > maxDNSName {
			return fmt.Errorf("cannot look up %.80q: it is no DNS name; give one such as db.example.com", name)
		}
	}
	return nil
}

func readNames(v Value) (names []string, err error) {
	if v.Kind != yaml.SequenceNode {
		return nil, v.expected("a list such as [db.example.com]")
	}
	for _, item := range v.Items() {
		name := strings.TrimSuffix(strings.ToLower(item.Text()), ".")
		if !item.isText() {
			return nil, item.expected("text")
		}
		if slices.Contains(names, name) {
			continue
		}
		if err := ValidNames(append(slices.Clip(names), item.Value)); err != nil {
			return nil, item.errorf("%w", err)
		}
		names = append(names, name)
	}
	return names, nil
}
