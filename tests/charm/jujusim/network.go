package jujusim

import (
	"fmt"
	"slices"
	"strings"
)

// DefaultSpace holds every subnet that no operator has moved, the pods' included.
const DefaultSpace = "alpha"

// Address is one address of a machine.
type Address struct {
	Interface, IP, CIDR, Space string
}

// Bind is "juju bind" for the peer endpoint.
func (m *Model) Bind(space string) {
	m.space = space
	m.configured++
	m.note("juju bind %s=%s", peerEndpoint, space)
}

func (h *hook) networkGet(r request) (any, error) {
	all := h.unit.Machine.Addresses()
	bound := slices.DeleteFunc(slices.Clone(all), func(a Address) bool { return a.Space != h.space })
	slices.SortFunc(bound, func(a, b Address) int { return strings.Compare(a.IP, b.IP) })
	switch {
	case r.Arg(0) != peerEndpoint || len(bound) == 0:
		return nil, fmt.Errorf("no network config found for binding %q", r.Arg(0))
	case r.Changed("bind-address"):
		return bound[0].IP, nil
	}

	var interfaces []map[string]any
	var ingress []string
	for _, a := range bound {
		interfaces = append(interfaces, map[string]any{
			"interface-name": a.Interface, "mac-address": "", "addresses": []map[string]string{{"hostname": "", "value": a.IP, "cidr": a.CIDR}},
		})
		ingress = append(ingress, a.IP)
	}
	// Only for a relation, and only in the default space, does Juju give its preferred address.
	if r.Changed("relation") && h.space == DefaultSpace {
		ingress = []string{all[0].IP}
	}
	return map[string]any{"bind-addresses": interfaces, "ingress-addresses": ingress}, nil
}
