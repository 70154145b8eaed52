package jujusim

import (
	"github.com/stretchr/testify/require"
)

// heard is what a unit's agent has told its charm so far.
type heard struct {
	installed, created, elected, started, stopped, monitored bool
	// left is set once a dying unit is out of the peer relation.
	left                      bool
	configured, attached, bag int
	// peers holds the version last seen of each joined peer's bag.
	peers map[*Unit]int
	// cache holds the joined peers' bags as they were first read after the last hook about them.
	cache map[*Unit]map[string]string
	// again is the hook that must run next, after a crash or a peer's joining.
	again *event
	// refusals counts the hooks in a row whose writes the controller has refused.
	refusals int
}

// event is a hook to run.
type event struct {
	name              string
	remote, departing *Unit
	// done records that the charm has heard of it.
	done func()
}

// stepLimit is far above what any change needs, and stops hooks that set each other off for ever.
const stepLimit = 1000

// Settle runs until nothing is left to happen.
func (m *Model) Settle() {
	m.t.Helper()
	m.RunUntil(func() bool { return len(m.possibleSteps()) == 0 })
}

// RunUntil takes steps in a random order until the condition holds.
func (m *Model) RunUntil(condition func() bool) {
	m.t.Helper()
	for taken := 0; !condition(); taken++ {
		steps := m.possibleSteps()
		require.NotEmpty(m.t, steps, "the model is at rest, and the condition does not hold")
		require.Less(m.t, taken, stepLimit, "the model does not come to rest")
		steps[m.random.IntN(len(steps))]()
	}
}

// overlap lets the test, or chance, run other units in the middle of a hook.
func (m *Model) overlap(u *Unit, call Call) {
	if m.BeforeCall != nil {
		m.BeforeCall(u, call)
	}
	if m.Overlaps > 0 && m.random.Float64() < m.Overlaps {
		if steps := m.possibleSteps(); len(steps) > 0 {
			steps[m.random.IntN(len(steps))]()
		}
	}
}

// UpdateStatus runs the hook that Juju runs every five minutes, and all that follows from it.
func (m *Model) UpdateStatus() {
	m.t.Helper()
	m.Settle()
	for _, u := range m.Units() {
		m.Fire(u, "update-status")
	}
	m.Settle()
}

// Fire runs a hook that tells of no change, ahead of those that are due.
func (m *Model) Fire(u *Unit, name string) {
	m.t.Helper()
	next := u.heard.again
	m.runEvent(u, event{name: name, done: func() { u.heard.again = next }})
}

// possibleSteps lists all that the controller or an agent could do next.
func (m *Model) possibleSteps() []func() {
	var steps []func()
	for _, u := range m.units {
		if u.life == removed {
			if u.principalLife == dying {
				steps = append(steps, func() { u.principalLife = removed })
			}
			continue
		}
		if u.life == dying && !u.departing {
			steps = append(steps, func() { u.departing = true })
		}
		if m.leader == nil && u.life == alive && !u.busy {
			steps = append(steps, func() { m.Elect(u) })
		}
		if u.life == alive && (u.principalLife != alive || !m.related) {
			steps = append(steps, func() { u.life = dying })
			// A subordinate's agent learns of its relation's end before it runs a hook.
			if !m.related {
				continue
			}
		}
		steps = append(steps, m.agentSteps(u)...)
	}
	return steps
}

// agentSteps lists what a unit's agent could do next.
func (m *Model) agentSteps(u *Unit) (steps []func()) {
	if u.busy {
		return nil
	}
	if u.life == dying && !u.heard.installed {
		return []func(){func() { m.drop(u) }}
	}
	for _, e := range m.nextEvents(u) {
		steps = append(steps, func() { m.runEvent(u, e) })
	}
	return steps
}

// nextEvents lists the hooks that a unit could run next.
func (m *Model) nextEvents(u *Unit) []event {
	h := &u.heard
	only := func(name string, done func()) []event { return []event{{name: name, done: done}} }
	switch {
	case h.again != nil:
		return []event{*h.again}
	case !h.installed:
		return only("install", func() { h.installed, h.attached = true, m.attached })
	case u.life == dying:
		return m.farewells(u)
	case !h.created:
		return only(peerEndpoint+"-relation-created", func() {})
	case h.attached != m.attached:
		return only("upgrade-charm", func() { h.attached, h.configured = m.attached, 0 })
	case m.leader == u && !h.elected:
		return only("leader-elected", func() { h.elected = true })
	case h.configured != m.configured:
		return only("config-changed", func() { h.configured = m.configured })
	case !h.started:
		return only("start", func() { h.started = true })
	}
	return append(m.peerEvents(u), m.agentEvents(u)...)
}

func (m *Model) agentEvents(u *Unit) []event {
	switch h, wanted := &u.heard, m.monitored && u.life == alive; {
	case wanted && !h.monitored:
		return []event{{name: agentEndpoint + "-relation-created", done: func() {}}}
	case !wanted && h.monitored:
		return []event{{name: agentEndpoint + "-relation-broken", done: func() { h.monitored, u.AgentData = false, nil }}}
	}
	return nil
}

func (m *Model) peerEvents(u *Unit) []event {
	h := &u.heard
	const changed = peerEndpoint + "-relation-changed"
	var events []event
	// In a peer relation, the leader too hears of its own write to the application's bag.
	if version := m.bag.version; h.bag != version {
		events = append(events, event{name: changed, done: func() { h.bag = version }})
	}
	for _, peer := range m.units {
		seen, known := h.peers[peer]
		version := peer.bag.version
		change := event{name: changed, remote: peer, done: func() { h.peers[peer] = version }}
		switch present := peer != u && peer.inPeerRelation() && !peer.departing; {
		case known && !present:
			events = append(events, departure(u, peer, peer))
		case present && !known:
			events = append(events, event{name: peerEndpoint + "-relation-joined", remote: peer, done: func() {
				h.peers[peer], h.again = version, &change
			}})
		case present && seen != version:
			events = append(events, change)
		}
	}
	return events
}

// farewells lists the next hooks of a dying unit. A peer relation is never broken.
func (m *Model) farewells(u *Unit) []event {
	h := &u.heard
	events := m.agentEvents(u)
	for _, peer := range m.units {
		if _, known := h.peers[peer]; known {
			events = append(events, departure(u, peer, u))
		}
	}
	switch {
	case len(events) > 0:
		return events
	case !h.left:
		return []event{{name: principalEndpoint + "-relation-broken", done: func() { h.left = true }}}
	case !h.stopped:
		return []event{{name: "stop", done: func() { h.stopped = true }}}
	}
	return []event{{name: "remove", done: func() { m.drop(u) }}}
}

func departure(u, peer, departing *Unit) event {
	return event{
		name: peerEndpoint + "-relation-departed", remote: peer, departing: departing,
		done: func() { delete(u.heard.peers, peer) },
	}
}

func (u *Unit) inPeerRelation() bool { return u.heard.created && !u.heard.left && u.life != removed }

func (m *Model) runEvent(u *Unit, e event) {
	m.t.Helper()
	u.heard.again = nil
	switch e.name {
	case peerEndpoint + "-relation-created":
		u.heard.created = true
	case agentEndpoint + "-relation-created":
		u.heard.monitored = true
	case "install", "upgrade-charm":
		u.charm = m.charm
	}
	delete(u.heard.cache, e.remote)
	h := m.dispatch(u, "hooks/"+e.name, e, nil)

	// Nothing can be granted in a dying relation, which a hook learns only by failing.
	if (m.RefuseIf != nil && m.RefuseIf()) || (h.granted && !m.related) {
		m.note("  its writes are refused, but for the secrets")
		h.storeSecrets()
		u.heard.again = &e
		u.heard.refusals++
		require.Less(m.t, u.heard.refusals, 3, "%s is stuck in %s", u.Name, e.name)
		return
	}
	u.heard.refusals = 0

	switch luck := m.random.Float64(); {
	case luck < m.Crashes, m.CrashIf != nil && m.CrashIf():
		m.note("  its writes are lost")
		u.heard.again = &e
	case luck < m.Crashes+m.Repeats:
		h.commit()
		u.heard.again = &e
	default:
		h.commit()
		e.done()
	}
}
