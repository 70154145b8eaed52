// Package jujusim plays Juju for one subordinate application with a peer
// relation. It runs a packed charm's dispatch program and keeps Juju's rules:
//
//   - each unit sees its events in an order that Juju allows, picked by a seed;
//   - what a hook writes is seen only once the hook has succeeded;
//   - secrets are stored before the hook's other writes, which can still be refused;
//   - only the leader writes the application's data;
//   - a secret is read only by its owner and those it was granted to;
//   - relation-list shows only the peers that the unit has heard of, and
//     goal-state shows a subordinate no unit of its own application;
//   - a peer's data, once read, is cached until that peer's relation-changed hook;
//   - the peers hear that a dying unit has departed without waiting for its hooks;
//   - network-get lists the addresses of a space in string order.
//
// Unlike Juju, it lets hooks on different machines overlap only around a program that one of them runs.
package jujusim

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	principalApplication = "k8s"
	principalEndpoint    = "juju-info"
	peerEndpoint         = "peers"
	peerRelation         = "peers:0"
	agentEndpoint        = "cos-agent"
	agentRelation        = "cos-agent:1"
)

// What every hook is told of its model.
const (
	ModelName = "openstack-machines"
	ModelUUID = "5f1c0de4-7a52-4b1e-8c3d-2e9a6b0f4d17"
)

// Machine is where a unit runs.
type Machine interface {
	// Addresses lists the machine's addresses. The first is the one that Juju prefers.
	Addresses() []Address
	// Env adds to the environment of each hook.
	Env() []string
	// Run runs one of the programs given to [Unpack].
	Run(call Call) Answer
}

// Call is one run of a program by a hook.
type Call struct {
	Program string
	Args    []string
	Stdin   string
}

// Answer is how a Call ended.
type Answer struct {
	Stdout, Stderr string
	Code           int
}

// Model is a Juju model with the charm attached to a principal application.
type Model struct {
	// Crashes is the share of hooks whose writes are lost, and Repeats of those
	// whose writes are kept, before the same hook runs again.
	Crashes, Repeats float64
	// Overlaps is the share of a hook's programs before which another unit takes a step.
	Overlaps float64
	// BeforeCall, when set, is called before a hook runs a program. It may run other units' hooks.
	BeforeCall func(u *Unit, call Call)
	// CrashIf, when set, is asked after each hook whether that one's writes are lost.
	CrashIf func() bool
	// RefuseIf, when set, is asked after each hook whether all its writes but the secrets are lost.
	RefuseIf func() bool

	t      testing.TB
	charm  *Charm
	random *rand.Rand

	units     []*Unit
	leader    *Unit
	related   bool
	monitored bool
	space     string
	config    map[string]any
	resources map[string]string
	// configured counts the changes of config and bindings, and attached those of resources and the charm.
	configured, attached int
	bag                  bag
	secrets              map[string]secret
	secretsMade          int

	events, exposed strings.Builder
}

type life int

const (
	alive life = iota
	dying
	removed
)

// Unit is a unit of the charm, with the principal unit that it is attached to.
type Unit struct {
	Name    string
	Machine Machine
	// Level and Message are the unit's status.
	Level, Message string
	// AgentData is what the unit has written to the cos-agent relation.
	AgentData map[string]string

	charm               *Charm
	principal           string
	life, principalLife life
	bag                 bag
	state               map[string]string
	heard               heard
	// departing is set once the controller tells the peers that this unit has left.
	departing bool
	// busy is set while the unit runs a hook, or is held.
	busy bool
}

// bag is relation data, with a version that each change raises.
type bag struct {
	values  map[string]string
	version int
}

type secret struct {
	// owner is a unit's or the application's name, and is empty for a user's secret.
	owner   string
	content map[string]string
	readers []string
}

// Deploy returns a model with the charm deployed and related, and no units yet.
func Deploy(t testing.TB, charm *Charm, seed uint64, config map[string]any) *Model {
	m := &Model{
		t: t, charm: charm, random: rand.New(rand.NewPCG(seed, 0)), related: true, space: DefaultSpace,
		config: map[string]any{}, resources: map[string]string{}, secrets: map[string]secret{},
	}
	m.Configure(config)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("Events with seed %d:\n%s", seed, &m.events)
		}
	})
	return m
}

// Configure is "juju config".
func (m *Model) Configure(values map[string]any) {
	maps.Copy(m.config, values)
	_, err := withDefaults(m.charm.config.Options, m.config)
	require.NoError(m.t, err)
	m.configured++
	m.note("juju config %v", slices.Sorted(maps.Keys(values)))
}

// Attach is "juju attach-resource".
func (m *Model) Attach(resource, path string) {
	require.Contains(m.t, m.charm.metadata.Resources, resource)
	m.resources[resource] = path
	m.attached++
}

// Refresh is "juju refresh --path", which must be given each resource that is new. Each unit upgrades in its own time.
func (m *Model) Refresh(charm *Charm, resources map[string]string) {
	for name := range charm.metadata.Resources {
		if _, known := m.charm.metadata.Resources[name]; !known {
			require.Contains(m.t, resources, name, "a new resource is missing")
		}
	}
	maps.Copy(m.resources, resources)
	m.charm = charm
	m.attached++
	m.note("juju refresh")
}

// SetMonitored is "juju integrate", or "juju remove-relation", with a collector that shares the charm's principal.
func (m *Model) SetMonitored(monitored bool) {
	require.Equal(m.t, "cos_agent", m.charm.metadata.Provides[agentEndpoint].Interface)
	m.monitored = monitored
	m.note("%s is related: %t", agentEndpoint, monitored)
}

// AddSecret is "juju add-secret". It returns the secret's ID.
func (m *Model) AddSecret(content map[string]string) string {
	id := m.newSecretID()
	m.secrets[id] = secret{content: content}
	return id
}

// GrantSecret is "juju grant-secret", of which no hook tells.
func (m *Model) GrantSecret(id string) {
	m.secrets[id] = secret{content: m.secrets[id].content, readers: []string{m.charm.metadata.Name}}
}

// AddUnit is "juju add-unit" on the principal application.
func (m *Model) AddUnit(machine Machine) *Unit {
	u := &Unit{
		Name:      fmt.Sprintf("%s/%d", m.charm.metadata.Name, len(m.units)),
		principal: fmt.Sprintf("%s/%d", principalApplication, len(m.units)+10),
		Machine:   machine,
		charm:     m.charm,
		heard:     heard{peers: map[*Unit]int{}, cache: map[*Unit]map[string]string{}},
	}
	m.units = append(m.units, u)
	m.note("juju add-unit: %s", u.Name)
	return u
}

// RemoveUnit is "juju remove-unit" on the unit's principal.
func (m *Model) RemoveUnit(u *Unit) {
	u.principalLife = dying
	m.note("juju remove-unit: %s", u.Name)
}

// ForceRemoveUnit is "juju remove-unit --force --no-wait": the unit runs no more hooks.
func (m *Model) ForceRemoveUnit(u *Unit) {
	m.RemoveUnit(u)
	m.drop(u)
}

// RemoveApplication is "juju remove-application" on the charm, or "juju remove-relation". The principals stay.
func (m *Model) RemoveApplication() {
	m.related = false
	m.note("juju remove-application")
}

// RelateAgain is "juju integrate" after the relation has gone. The principal of an old unit gets a new one, and the peer relation's data is still there.
func (m *Model) RelateAgain(old *Unit) *Unit {
	m.related = true
	u := m.AddUnit(old.Machine)
	u.principal = old.principal
	return u
}

// Elect moves the leadership.
func (m *Model) Elect(u *Unit) {
	m.leader, u.heard.elected = u, false
	m.note("%s is elected", u.Name)
}

// Hold keeps a unit's agent from running hooks, as a long hook of another charm on its machine does, until release is called.
func (m *Model) Hold(u *Unit) (release func()) {
	u.busy = true
	return func() { u.busy = false }
}

// Leader returns the leader, if there is one.
func (m *Model) Leader() *Unit { return m.leader }

// Units returns the units that have not been removed.
func (m *Model) Units() []*Unit {
	return slices.DeleteFunc(slices.Clone(m.units), func(u *Unit) bool { return u.life == removed })
}

// CharmSecrets counts the secrets that the charm has made and not removed.
func (m *Model) CharmSecrets() int {
	count := 0
	for _, s := range m.secrets {
		if s.owner != "" {
			count++
		}
	}
	return count
}

// Exposed returns all that hooks have shown to more than a secret's readers:
// every program's arguments, relation data and their own output.
func (m *Model) Exposed() string { return m.exposed.String() }

func (m *Model) drop(u *Unit) {
	u.life = removed
	maps.DeleteFunc(m.secrets, func(_ string, s secret) bool { return s.owner == u.Name })
	if m.leader == u {
		m.leader = nil
	}
	m.note("%s is gone", u.Name)
}

func (m *Model) newSecretID() string {
	m.secretsMade++
	return fmt.Sprintf("secret:%020d", m.secretsMade)
}

func (m *Model) note(format string, args ...any) { fmt.Fprintf(&m.events, format+"\n", args...) }
