package cluster

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/rpc"
)

// requireDiverged waits until each machine reports it, and checks that none then confirms or changes anything.
func requireDiverged(t *testing.T, machines ...*machine) {
	t.Helper()
	for _, m := range machines {
		eventually(t, func(c *assert.CollectT) { assert.True(c, m.finds(finding.RecordDiverged), m.name) })
		_, confirmErr := m.Confirm(t.Context())
		_, updateErr := m.Update(t.Context(), operator, "node set", withNode("refused"))
		for _, err := range []error{confirmErr, updateErr} {
			f, _ := errors.AsType[finding.Finding](err)
			assert.Equal(t, finding.RecordDiverged, f.Code, "%s: %v", m.name, err)
		}
		assert.NotEmpty(t, m.DivergedIntents())
	}
}

// rolledBackToBeforeTheJoins returns three members that are down, of which the first knows only of itself.
func rolledBackToBeforeTheJoins(t *testing.T) (a, b, c *machine) {
	a, b, c = newCluster(t, "a")[0], newMachine(t, "b"), newMachine(t, "c")
	rollBack := a.snapshot()
	require.NoError(t, b.join(a.invite("b")))
	require.NoError(t, c.join(a.invite("c")))
	a.record("kept")
	requireSound(t, []string{"a", "b", "c", "kept"}, a, b, c)
	b.crash()
	c.crash()
	rollBack()
	return a, b, c
}

func TestTheMajorityKeepsEverythingWhenTheFounderIsRolledBackAndWrites(t *testing.T) {
	t.Parallel()
	a, b, c := rolledBackToBeforeTheJoins(t)
	a.start()
	forked := []string{"a", "w0", "w1", "w2", "w3", "w4", "w5", "w6", "w7"}
	for _, name := range forked[1:] {
		a.record(name)
	}
	b.start()
	c.start()
	require.Greater(t, a.current.Load().state().Revision, b.current.Load().state().Revision)
	requireDiverged(t, a, b, c)
	assert.Equal(t, forked, a.nodes())
	assert.Equal(t, []string{"a", "b", "c", "kept"}, b.nodes())

	require.NoError(t, b.remove("a", true))
	requireSound(t, []string{"b", "c", "kept"}, b, c)
	kept, _ := b.Intent()
	lost, _ := a.Intent()
	assert.True(t, lost.Version.Before(kept.Version), "Kubernetes may have seen the other side's generation")
	require.NoError(t, a.join(b.invite("a")))
	requireSound(t, []string{"a", "b", "c", "kept"}, a, b, c)
	assert.Len(t, a.backups("database"), 1)
}

func TestAFounderThatIsRolledBackFindsItsWayIn(t *testing.T) {
	t.Parallel()
	a, b, c := rolledBackToBeforeTheJoins(t)
	a.start()
	_, err := a.Confirm(t.Context()) // Its log now has an entry that the others' logs have another in the place of.
	require.NoError(t, err)
	b.start()
	c.start()
	requireSound(t, []string{"a", "b", "c", "kept"}, a, b, c)
	assert.Len(t, a.backups("database"), 1)
	assert.Empty(t, slices.Concat(b.backups("database"), c.backups("database")))
}

// Until its own database starts it uses the real one, which it must not then take for its own.
func TestARolledBackFounderThatStartsLateCostsNoOtherItsLog(t *testing.T) {
	t.Parallel()
	a, b, c := rolledBackToBeforeTheJoins(t)
	a.start()
	replica := a.current.Load().replica
	replica.halt(errors.New("the disk is full"))
	func() {
		replica.mu.Lock() // It cannot start meanwhile.
		defer replica.mu.Unlock()
		b.start()
		c.start()
		eventually(t, func(c *assert.CollectT) {
			_, err := a.Confirm(t.Context())
			assert.NoError(c, err)
		})
	}()
	eventually(t, func(c *assert.CollectT) { assert.Len(c, a.backups("database"), 1) })
	requireSound(t, []string{"a", "b", "c", "kept"}, a, b, c)
	assert.Empty(t, slices.Concat(b.backups("database"), c.backups("database")))
}

func TestTheVoterOfTwoCatchesUpAfterARollback(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	cancelled := ms[0].invite("c")
	rollBack := ms[0].snapshot()
	ms[0].record("x")
	require.NoError(t, ms[0].remove("c", false))
	requireSound(t, []string{"a", "b", "x"}, ms...)
	rollBack()
	ms[0].start()

	ms[0].record("y")
	requireSound(t, []string{"a", "b", "x", "y"}, ms...)
	history, err := ms[1].History(t.Context())
	require.NoError(t, err)
	assert.True(t, slices.ContainsFunc(history, func(e intent.HistoryEntry) bool { return e.What == "node x" && e.Who == "daemon on a" }))
	assert.ErrorContains(t, newMachine(t, "c").join(cancelled), "does not know this token")
}

func TestARollbackThatNobodyCouldSeeIsReportedLater(t *testing.T) {
	t.Parallel()
	for keep, want := range map[string][]string{"a": {"a", "b", "y"}, "b": {"a", "b", "x"}} {
		t.Run("keeping the side of "+keep, func(t *testing.T) {
			t.Parallel()
			ms := newCluster(t, "a", "b")
			rollBack := ms[0].snapshot()
			ms[1].record("x")
			ms[1].crash()
			rollBack()
			ms[0].start()
			ms[0].record("y")
			ms[1].start()
			requireDiverged(t, ms...)

			ms[1].crash()
			ms[0].crash()
			ms[0].start()
			requireDiverged(t, ms[0]) // It remembers, with nobody there to remind it.
			ms[1].start()

			if keep == "b" {
				slices.Reverse(ms)
			}
			_, err := ms[0].Recover(t.Context(), operator, "")
			require.NoError(t, err)
			require.NoError(t, ms[1].join(ms[0].invite(ms[1].name)))
			requireSound(t, want, ms...)
		})
	}
}

func TestAVoterRolledBackToBeforeItHandedOverGivesWay(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	rollBack := ms[0].snapshot()
	ms[0].record("x")
	ms[0].handOver()
	ms[1].record("y")
	rollBack()
	ms[0].start()

	ms[0].record("z")
	requireSound(t, []string{"a", "b", "x", "y", "z"}, ms...)
	leader, _ := leaderOf(t, ms...)
	assert.Equal(t, "b", leader.name)
	eventually(t, func(c *assert.CollectT) { assert.Len(c, ms[0].backups("database"), 1) })
}

func TestALogFromBeforeARollbackIsNotMixedWithTheNewOne(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	rollBack := ms[0].snapshot()
	for i, name := range []string{"x", "y"} {
		ms[i].record(name)
		ms[i].handOver()
		ms[i].start()
		requireExactly(t, ms...)
		eventually(t, func(c *assert.CollectT) { assert.Equal(c, []string{"leader", "spare"}, ms[i].roles()) })
	}
	requireSound(t, []string{"a", "b", "x", "y"}, ms...)
	rollBack()
	ms[0].start()
	ms[0].record("z")
	eventually(t, func(c *assert.CollectT) { assert.Len(c, ms[1].backups("database"), 1) })
	requireSound(t, []string{"a", "b", "x", "y", "z"}, ms...)

	ms[0].handOver()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // The store waits for a leader for as long as it is let.
	defer cancel()
	stored, err := ms[1].current.Load().store.Transact(ctx, store.State{}, func(*store.Tx) error { return nil })
	require.NoError(t, err)
	assert.Len(t, stored.Intent.Nodes, 5)
}

func TestTheOnlyVoterRolledBackToWhenItWasASpareNamesRecover(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	rollBack := ms[1].snapshot()
	ms[0].handOver()
	ms[0].start()
	ms[1].record("x")
	requireSound(t, []string{"a", "b", "x"}, ms...)
	rollBack()
	ms[1].start()

	eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, ms[1].Trouble(), "cluster recover") })
	_, err := ms[1].Recover(t.Context(), operator, "")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "b", "x"}, ms[1].nodes())
}

func TestOneOfThreeVotersIsRolledBack(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b", "c")
	requireSound(t, []string{"a", "b", "c"}, ms...)
	rollBack := ms[1].snapshot()
	ms[1].record("x")
	rollBack()
	ms[1].start()
	ms[1].record("y")
	requireSound(t, []string{"a", "b", "c", "x", "y"}, ms...)
}

func TestARemovedMemberStaysOutWhateverItTellsOneThatMissedIt(t *testing.T) {
	t.Parallel()
	for name, forge := range map[string]func(store.State, Member) store.State{
		"a state that descends": func(state store.State, by Member) store.State {
			for range 50 {
				state = state.Next(by.Key)
			}
			return state
		},
		"a bare number": func(state store.State, _ Member) store.State {
			return store.State{Revision: state.Revision + 50, Intent: state.Intent, Members: state.Members}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ms := newCluster(t, "a", "b", "c", "d")
			a, b, c, d := ms[0], ms[1], ms[2], ms[3]
			removed := c.current.Load()
			d.crash()
			c.crash()
			require.NoError(t, a.remove("c", true))
			a.crash()
			b.crash()

			d.start()
			forged := forge(d.current.Load().state(), removed.self)
			asRemoved := func(to *machine) http.RoundTripper { return oneOff(removed.tls.Client(to.current.Load().self.Key)) }
			_, err := rpc.Call[gossip](t.Context(), asRemoved(d), rpc.MaxMessage, http.MethodPost, d.address, routeGossip, gossip{Format: format, Head: forged.Head(), State: &forged})
			require.NoError(t, err)
			a.start()
			b.start()

			requireSound(t, []string{"a", "b", "d"}, a, b, d)
			for _, m := range []*machine{a, b, d} {
				assert.Equal(t, http.StatusForbidden, statusOf(t, asRemoved(m), http.MethodGet, m.address, routeSQL), m.name)
			}
		})
	}
}

func TestAFalseWordOfRemovalIsNotBelievedByAVoterAtWork(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b", "c")
	requireSound(t, []string{"a", "b", "c"}, ms...)
	target := ms[1].current.Load()
	_, err := rpc.Call[gossip](t.Context(), ms[2].current.Load().transport, rpc.MaxMessage, http.MethodPost, target.self.Address, routeGossip,
		gossip{Format: format, State: &store.State{Revision: 99}})
	require.NoError(t, err)
	assert.True(t, ms[1].isMember())
}

func TestACloneTakesNoPart(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b")
	ms[0].crash()
	clone := &machine{t: t, name: "clone", dir: t.TempDir()}
	require.NoError(t, os.CopyFS(clone.dir, os.DirFS(ms[0].dir)))
	ms[0].start()
	clone.start()
	defer clone.crash()

	_, err := clone.Update(t.Context(), operator, "node set", withNode("cloned"))
	assert.ErrorIs(t, err, errNoPort)
	ms[0].record("x")
	eventually(t, func(c *assert.CollectT) { assert.Contains(c, clone.nodes(), "x", "it holds the floor of the day") })
	requireSound(t, []string{"a", "b", "x"}, ms...)
}

func TestAnEmptiedStateDirectoryDoesNoHarm(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b", "c")
	requireSound(t, []string{"a", "b", "c"}, ms...)
	ms[0].crash()
	require.NoError(t, os.RemoveAll(ms[0].dir))
	ms[0].start()
	require.NoError(t, ms[0].Bootstrap(t.Context(), operator, ms[0].enrolment()), "at the address where the others look for it")
	ms[0].record("of-another-cluster")

	ms[1].record("x")
	require.NoError(t, ms[1].remove("a", true))
	requireSound(t, []string{"b", "c", "x"}, ms[1], ms[2])
	requireSound(t, []string{"a", "of-another-cluster"}, ms[0])
}
