package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
)

func increment(in intent.Intent) (intent.Intent, error) {
	next := intent.Sizing{Floor: 1}
	if in.Sizing != nil {
		next.Floor += in.Sizing.Floor
	}
	in.Sizing = &next
	return in, nil
}

func TestUpdate(t *testing.T) {
	t.Parallel()
	a := newMachine(t, "a")
	_, err := a.Update(t.Context(), operator, "node set", withNode("x"))
	require.ErrorIs(t, err, api.ErrNotMember)
	require.NoError(t, a.Bootstrap(t.Context(), operator, a.enrolment()))
	first, _ := a.Intent()
	assert.Regexp(t, `^[0-9a-f]{8}$`, first.Cluster)

	changed := a.Changed()
	second := a.record("x")
	assert.Equal(t, first.Version.Generation+1, second.Version.Generation)
	assert.True(t, fired(changed))

	changed = a.Changed()
	assert.Equal(t, second, a.record("x"), "a repeat is no new generation")
	refusal := errors.New("no")
	_, err = a.Update(t.Context(), operator, "", func(in intent.Intent) (intent.Intent, error) { return in.WithoutNode("x"), refusal })
	assert.Same(t, refusal, err)
	assert.False(t, fired(changed))

	before, err := a.History(t.Context())
	require.NoError(t, err)
	entry := intent.HistoryEntry{Time: time.Now(), Who: "a", Change: intent.Change{What: "minReplicas"}}
	require.NoError(t, a.Append(t.Context(), entry))
	require.NoError(t, a.Append(t.Context(), entry), "a second time, which adds nothing")
	history, err := a.History(t.Context())
	require.NoError(t, err)
	require.Len(t, history, len(before)+1)
	history = history[len(history)-2:]
	assert.Equal(t, intent.Change{What: "node x", To: "compute", Why: "node set"}, history[0].Change)
	assert.Equal(t, operator, history[0].Who)
	assert.Equal(t, "minReplicas", history[1].What)
}

func fired(changed <-chan struct{}) bool {
	select {
	case <-changed:
		return true
	default:
		return false
	}
}

func TestUpdatesFromEveryMemberCountOnceThroughALostLeader(t *testing.T) {
	t.Parallel()
	leader, others := leaderOf(t, newCluster(t, "a", "b", "c")...)
	const writers, each = 3, 10
	underWay := leader.Changed()
	var wg sync.WaitGroup
	for _, m := range others {
		for range writers {
			wg.Go(func() {
				for range each {
					_, err := m.Update(t.Context(), operator, "count", increment)
					assert.NoError(t, err)
				}
			})
		}
	}
	<-underWay
	leader.crash()
	wg.Wait()

	in, err := others[0].Confirm(t.Context())
	require.NoError(t, err)
	assert.Equal(t, len(others)*writers*each, in.Sizing.Floor)

	leader.start()
	eventually(t, func(c *assert.CollectT) {
		caughtUp, _ := leader.Intent()
		assert.Equal(c, in, caughtUp, "the heartbeat repairs missed pushes")
	})
}

func TestTheLeaderSpreadsACommitWhoseWriterDied(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	s := ms[1].current.Load()
	_, err := s.store.Transact(t.Context(), s.state(), func(tx *store.Tx) (err error) {
		tx.Intent, err = withNode("unannounced")(tx.Intent)
		return err
	})
	require.NoError(t, err)
	ms[1].crash()
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, ms[0].nodes(), "unannounced") })
}

func TestAStalledMemberCannotKeepTheWriteLock(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	holding, release := make(chan struct{}), make(chan struct{})
	stall := sync.OnceFunc(func() { close(holding); <-release })
	var wg sync.WaitGroup
	wg.Go(func() {
		_, err := ms[1].Update(t.Context(), operator, "count", func(in intent.Intent) (intent.Intent, error) {
			stall()
			return increment(in)
		})
		assert.NoError(t, err)
	})
	<-holding
	_, err := ms[0].Update(t.Context(), operator, "count", increment)
	assert.NoError(t, err)
	close(release)
	wg.Wait()

	in, err := ms[0].Confirm(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 2, in.Sizing.Floor)
}

func TestAPanicInAChangeLetsGoOfTheWriteLock(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	require.Panics(t, func() {
		_, _ = ms[1].Update(t.Context(), operator, "count", func(intent.Intent) (intent.Intent, error) { panic("a bug") })
	})
	ms[0].record("after")
}

func TestWithoutQuorumTheCopyAnswersAndTheDatabaseDoesNot(t *testing.T) {
	t.Parallel()
	leader, others := leaderOf(t, newCluster(t, "a", "b", "c")...)
	want := leader.record("x")
	others[0].crash()
	others[1].crash()

	_, err := leader.Confirm(briefly(t))
	assert.ErrorIs(t, err, api.ErrNoQuorum, "a leader that has lost its majority must not answer from memory")
	leader.crash()
	leader.start()
	got, member := leader.Intent()
	assert.True(t, member)
	assert.Equal(t, want, got)

	_, err = leader.Update(briefly(t), operator, "node set", withNode("y"))
	assert.ErrorIs(t, err, api.ErrNoQuorum)
	assert.NotErrorIs(t, err, store.ErrOutcomeUnknown)
	members, quorum := leader.Health(t.Context())
	assert.False(t, quorum)
	require.Len(t, members, 3)
	for _, h := range members {
		assert.Equal(t, h.Name == leader.name, h.Status == api.Online, h.Name)
	}
}

func TestTheCopyNeverGoesBackwards(t *testing.T) {
	t.Parallel()
	a := newCluster(t, "a")[0]
	s := a.current.Load()
	old := s.state()
	want := a.record("x")
	s.learn("a peer", old)
	got, _ := a.Intent()
	assert.Equal(t, want, got)
}

func withManyNodes(count int) func(intent.Intent) (intent.Intent, error) {
	m := manifest.Default()
	for i := range count {
		m.Nodes = append(m.Nodes, manifest.Node{Name: fmt.Sprintf("compute-%05d.maas", i), Roles: []manifest.Role{manifest.Compute}})
	}
	return func(in intent.Intent) (intent.Intent, error) { return in.WithManifest(m) }
}

func BenchmarkUpdate(b *testing.B) {
	for _, nodes := range []int{0, 5000, 50000} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			_, followers := leaderOf(b, newCluster(b, "a", "b", "c")...)
			began := time.Now()
			_, err := followers[0].Update(b.Context(), operator, "deploy", withManyNodes(nodes))
			require.NoError(b, err)
			loaded := time.Since(began)
			for b.Loop() {
				_, err := followers[0].Update(b.Context(), operator, "count", increment)
				require.NoError(b, err)
			}
			b.ReportMetric(loaded.Seconds(), "s/manifest")
		})
	}
}

func TestAWriteAfterAQuietSpellNeedsNoNewConnection(t *testing.T) {
	t.Parallel()
	member := newCluster(t, "a", "b")[1].current.Load()
	var dials atomic.Int32
	db, err := openStore("counted", nodeStore{member}, func(ctx context.Context, address string) (net.Conn, error) {
		dials.Add(1)
		return member.dialSQL(ctx, address)
	})
	require.NoError(t, err)
	defer db.Close()
	write := func() int32 {
		_, err := db.Transact(t.Context(), member.state(), func(*store.Tx) error { return nil })
		require.NoError(t, err)
		return dials.Load()
	}
	before := write()

	quiet := &session{tasks: newTasks(), store: db, replica: member.replica}
	time.AfterFunc(2*clientSilence, quiet.cancel)
	quiet.stayConnected()
	assert.Equal(t, before, write())
}
