package cluster

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

const operator = "operator"

// machine is a daemon's worth of cluster, with real dqlite, on a loopback address of its own.
type machine struct {
	*Cluster
	t                  testing.TB
	name, address, dir string
}

func newAddress() string {
	return fmt.Sprintf("127.%d.%d.%d:%d", 128+rand.IntN(100), rand.IntN(256), 1+rand.IntN(254), api.DefaultPort)
}

func newMachine(t testing.TB, name string) *machine {
	m := &machine{t: t, name: name, address: newAddress(), dir: filepath.Join(t.TempDir(), "state")}
	m.start()
	t.Cleanup(m.crash)
	return m
}

// newCluster bootstraps the first machine, which then leads, and joins the rest.
func newCluster(t testing.TB, names ...string) []*machine {
	var machines []*machine
	for _, name := range names {
		m := newMachine(t, name)
		if len(machines) == 0 {
			require.NoError(t, m.Bootstrap(t.Context(), operator, m.enrolment()))
		} else {
			require.NoError(t, m.join(machines[0].invite(name)))
		}
		machines = append(machines, m)
	}
	return machines
}

func (m *machine) start() {
	greet := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "hello "+callerOf(r).Name) })
	log := slog.New(slog.NewTextHandler(m.t.Output(), &slog.HandlerOptions{Level: slog.LevelDebug})).With("on", m.name)
	var err error
	m.Cluster, err = Open(context.Background(), Config{Dir: m.dir, Log: log, Routes: greet})
	require.NoError(m.t, err)
}

// crash stops the machine without handing anything over.
func (m *machine) crash() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	assert.NoError(m.t, m.Close(ended))
}

func (m *machine) enrolment() api.Enrolment {
	return api.Enrolment{Name: m.name, Address: m.address, Roles: []manifest.Role{manifest.Control}}
}

func (m *machine) invite(name string) string {
	m.t.Helper()
	invitation, err := m.Invite(m.t.Context(), operator, name)
	require.NoError(m.t, err)
	return invitation.Token
}

func (m *machine) join(token string) error {
	return m.Join(m.t.Context(), operator, token, m.enrolment())
}

func withNode(name string) func(intent.Intent) (intent.Intent, error) {
	return func(in intent.Intent) (intent.Intent, error) {
		return in.WithNode(name, []manifest.Role{manifest.Compute})
	}
}

func (m *machine) record(name string) intent.Intent {
	m.t.Helper()
	in, err := m.Update(m.t.Context(), operator, "node set", withNode(name))
	require.NoError(m.t, err)
	return in
}

// nodes returns the names in the private copy.
func (m *machine) nodes() []string {
	in, _ := m.Intent()
	var names []string
	for _, node := range in.Nodes {
		names = append(names, node.Name)
	}
	return names
}

// roles returns the members' roles in dqlite, sorted.
func (m *machine) roles() []string {
	members, _ := m.Health(m.t.Context())
	var roles []string
	for _, h := range members {
		roles = append(roles, h.Role)
	}
	slices.Sort(roles)
	return roles
}

func (m *machine) isMember() bool {
	_, member := m.Self()
	return member
}

// backups returns the files of this name among the memberships that were set aside.
func (m *machine) backups(name string) []string {
	found, _ := filepath.Glob(filepath.Join(m.dir, "backups", "*", name))
	return found
}

// snapshot crashes the machine, copies its disk and starts it again. It returns the way back, which leaves the machine down.
func (m *machine) snapshot() (rollBack func()) {
	m.crash()
	saved := filepath.Join(m.t.TempDir(), "snapshot")
	require.NoError(m.t, os.CopyFS(saved, os.DirFS(m.dir)))
	m.start()
	return func() {
		m.crash()
		require.NoError(m.t, os.RemoveAll(m.dir))
		require.NoError(m.t, os.CopyFS(m.dir, os.DirFS(saved)))
		require.NoError(m.t, os.Chmod(m.dir, 0o700))
	}
}

func (m *machine) finds(code finding.Code) bool {
	return slices.ContainsFunc(m.Findings(), func(f finding.Finding) bool { return f.Code == code })
}

// requireSound waits until the machines are the members, each with its database and the same record, of these nodes.
func requireSound(t testing.TB, nodes []string, machines ...*machine) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		for _, m := range machines {
			require.NoError(c, m.Trouble(), m.name)
			_, err := m.Confirm(briefly(t))
			require.NoError(c, err, m.name)
			require.Equal(c, nodes, m.nodes(), m.name)
			roles := m.roles()
			require.Contains(c, roles, "leader")
			require.NotContains(c, roles, "unknown")
			if len(machines) == voters {
				require.Equal(c, []string{"leader", "voter", "voter"}, roles)
				// Those are the leader's. A member gives no vote until its own log says that it has one.
				require.Len(c, votersAmong(m.current.Load().view(t.Context()).Nodes), voters, m.name)
			}
		}
	})
	requireExactly(t, machines...)
}

func leaderOf(t testing.TB, machines ...*machine) (leader *machine, others []*machine) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		members, _ := machines[0].Health(t.Context())
		at := slices.IndexFunc(members, func(h api.Member) bool { return h.Role == "leader" })
		require.GreaterOrEqual(c, at, 0)
		leader = machines[slices.IndexFunc(machines, func(m *machine) bool { return m.name == members[at].Name })]
	})
	return leader, slices.DeleteFunc(slices.Clone(machines), func(m *machine) bool { return m == leader })
}

// requireExactly waits until each machine, and dqlite itself, lists these machines and no other.
func requireExactly(t testing.TB, machines ...*machine) {
	t.Helper()
	var want []string
	for _, m := range machines {
		want = append(want, m.address)
	}
	eventually(t, func(c *assert.CollectT) {
		for _, m := range machines {
			var members, nodes []string
			for _, peer := range m.Peers() {
				members = append(members, peer.Address)
			}
			require.ElementsMatch(c, want, members, "the members on %s", m.name)
			views := m.current.Load().pollViews(t.Context())
			leader, quorum := views.leader()
			require.True(c, quorum)
			for _, node := range views[leader].Nodes {
				nodes = append(nodes, node.Address)
			}
			require.ElementsMatch(c, want, nodes, "dqlite's nodes")
		}
	})
}

func eventually(t testing.TB, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 20*time.Millisecond)
}

func briefly(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

// handOver stops the machine cleanly, once every other could take its duties. One that has only just started cannot.
func (m *machine) handOver() {
	m.t.Helper()
	eventually(m.t, func(c *assert.CollectT) {
		s := m.current.Load()
		views := s.pollViews(m.t.Context())
		for _, member := range s.state().Members {
			assert.True(c, views[member.ID].Fit, member.Name)
		}
	})
	require.NoError(m.t, m.Close(context.Background()))
}
