package manifest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/english"
)

// Role is what a node does in a Sunbeam deployment. Only Control and RegionController count towards the floor.
type Role string

// Sunbeam's roles.
const (
	Control          Role = "control"
	Compute          Role = "compute"
	Storage          Role = "storage"
	Network          Role = "network"
	RegionController Role = "region_controller"
)

// noRoles stands for an empty list of roles, in what is printed and in what is typed.
const noRoles = "none"

// Roles lists every role, in the order in which they are shown.
func Roles() []Role { return []Role{Control, Compute, Storage, Network, RegionController} }

// ParseRoles reads roles as people type them: with commas, in any letter case, with - for _.
// The result has each role once, in the order of Roles, and is never nil.
func ParseRoles(lists []string) ([]Role, error) {
	if len(lists) == 1 && strings.EqualFold(lists[0], noRoles) {
		return []Role{}, nil
	}
	var given []Role
	for _, list := range lists {
		for word := range strings.SplitSeq(strings.Trim(list, ", "), ",") {
			word = strings.TrimSpace(word)
			role := Role(strings.ReplaceAll(strings.ToLower(word), "-", "_"))
			if !slices.Contains(Roles(), role) {
				return nil, fmt.Errorf("unknown role %s; %s", quote(word), suggest(word, english.Words(Roles())))
			}
			given = append(given, role)
		}
	}
	return InOrder(given), nil
}

// JoinRoles writes roles as ParseRoles reads them.
func JoinRoles(roles []Role) string {
	if len(roles) == 0 {
		return noRoles
	}
	return strings.Join(english.Words(roles), ",")
}

// InOrder returns each of the roles once, in the order of Roles. It is never nil.
func InOrder(roles []Role) []Role {
	return slices.DeleteFunc(Roles(), func(role Role) bool { return !slices.Contains(roles, role) })
}
