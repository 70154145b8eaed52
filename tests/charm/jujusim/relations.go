package jujusim

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

var errNotLeader = errors.New("this unit is not the leader")

// relations holds, by endpoint, those that the unit is in. Juju 3.3 lists one even in its broken hook.
func (u *Unit) relations() map[string]string {
	relations := map[string]string{}
	if u.inPeerRelation() {
		relations[peerEndpoint] = peerRelation
	}
	if u.heard.monitored {
		relations[agentEndpoint] = agentRelation
	}
	return relations
}

func (u *Unit) isIn(relation string) bool {
	endpoint, _, _ := strings.Cut(relation, ":")
	return relation != "" && u.relations()[endpoint] == relation
}

func (h *hook) relationIDs(r request) (any, error) {
	if id, found := h.unit.relations()[r.Arg(0)]; found {
		return []string{id}, nil
	}
	return []string{}, nil
}

// knows reports whether a peer is among the relation's members during this hook.
func (h *hook) knows(peer *Unit) bool {
	if peer == h.event.remote {
		return h.event.departing == nil
	}
	_, known := h.unit.heard.peers[peer]
	return known
}

func (h *hook) relationList(request) (any, error) {
	names := []string{}
	for _, peer := range h.units {
		if h.knows(peer) {
			names = append(names, peer.Name)
		}
	}
	return names, nil
}

// relationGet reads any unit that was ever in the relation, heard of or not. Only the bag of one that is heard of is cached.
func (h *hook) relationGet(r request) (any, error) {
	owner := r.Arg(1)
	at := slices.IndexFunc(h.units, func(u *Unit) bool { return u.Name == owner && u.heard.created })
	switch {
	case r.Arg(0) != "-":
		return nil, errors.New("only whole bags are simulated")
	case r.Changed("app") && owner == h.charm.metadata.Name:
		return h.applicationBag, nil
	case r.Changed("app") || at < 0:
		return nil, fmt.Errorf("cannot read settings for %q: not found", owner)
	case owner == h.unit.Name:
		return h.unitBag, nil
	}
	peer, cache := h.units[at], h.unit.heard.cache
	if !h.knows(peer) {
		return copyOf(peer.bag.values), nil
	}
	if cache[peer] == nil {
		cache[peer] = copyOf(peer.bag.values)
	}
	return cache[peer], nil
}

func (h *hook) relationSet(r request) (any, error) {
	bag := h.unitBag
	if r.flag("relation") == agentRelation {
		bag = h.agentBag
	} else if r.Changed("app") {
		if h.leader != h.unit {
			return nil, errNotLeader
		}
		bag, h.wroteApplicationBag = h.applicationBag, true
	}
	var values map[string]string
	if err := yaml.Unmarshal([]byte(r.stdin), &values); err != nil || r.flag("file") != "-" {
		return nil, fmt.Errorf("expected a mapping of strings in --file -, got %q", r.stdin)
	}
	for key, value := range values {
		if bag[key] = value; value == "" {
			delete(bag, key)
		}
	}
	return nil, nil
}

func (h *hook) secretAdd(r request) (any, error) {
	owner := h.unit.Name
	if r.flag("owner") != "unit" {
		if owner = h.charm.metadata.Name; h.leader != h.unit {
			return nil, errNotLeader
		}
	}
	key, path, _ := strings.Cut(r.Arg(0), "#file=")
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	id := h.newSecretID()
	h.secrets[id] = secret{owner: owner, content: map[string]string{key: string(content)}}
	return id, nil
}

func (h *hook) secretGet(r request) (any, error) {
	s, found := h.secrets[r.Arg(0)]
	if !found {
		return nil, fmt.Errorf("secret %q not found", r.Arg(0))
	}
	allowed := append([]string{s.owner}, s.readers...)
	if !slices.Contains(allowed, h.unit.Name) && !slices.Contains(allowed, h.charm.metadata.Name) {
		return nil, errors.New("permission denied")
	}
	return s.content, nil
}

func (h *hook) secretGrant(r request) (any, error) {
	s, err := h.ownSecret(r.Arg(0))
	if err != nil {
		return nil, err
	}
	reader := h.charm.metadata.Name
	if r.Changed("unit") {
		reader = r.flag("unit")
		if !slices.ContainsFunc(h.Units(), func(u *Unit) bool { return u.Name == reader }) {
			return nil, fmt.Errorf("unit %q not found", reader)
		}
	}
	s.readers = append(slices.Clone(s.readers), reader)
	h.secrets[r.Arg(0)], h.granted = s, true
	return nil, nil
}

// secretIDs leaves out the scheme that secret-add prints.
func (h *hook) secretIDs(request) (any, error) {
	var ids []string
	for id := range h.secrets {
		if _, err := h.ownSecret(id); err == nil {
			ids = append(ids, strings.TrimPrefix(id, "secret:"))
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func (h *hook) secretRemove(r request) (any, error) {
	_, err := h.ownSecret(r.Arg(0))
	if err == nil {
		delete(h.secrets, r.Arg(0))
	}
	return nil, err
}

func (h *hook) owns(s secret) bool {
	return s.owner == h.unit.Name || (s.owner == h.charm.metadata.Name && h.leader == h.unit)
}

func (h *hook) ownSecret(id string) (secret, error) {
	s := h.secrets[id]
	if h.owns(s) {
		return s, nil
	}
	return s, fmt.Errorf("secret %q not found", id)
}
