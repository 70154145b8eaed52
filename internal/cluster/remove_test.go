package cluster

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

func (m *machine) remove(name string, force bool) error {
	_, err := m.Remove(m.t.Context(), operator, name, force)
	return err
}

// requireGone waits until the machine is no member. It keeps a backup unless its own operator removed it.
func requireGone(t *testing.T, m *machine, byItself bool) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		assert.False(c, m.isMember())
		left, _ := filepath.Glob(filepath.Join(m.dir, "*"))
		if byItself {
			assert.Equal(c, []string{filepath.Join(m.dir, "daemon.lock")}, left)
		} else {
			assert.Equal(c, []string{filepath.Join(m.dir, "backups"), filepath.Join(m.dir, "daemon.lock")}, left)
			assert.Len(c, m.backups("identity.json"), 1)
		}
	})
}

func TestTheLeaderCanBeRemovedAndJoinAgain(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		members  []string
		byItself bool
	}{
		"of two, by itself":    {[]string{"a", "b"}, true},
		"of two, by the other": {[]string{"a", "b"}, false},
		"of three, by itself":  {[]string{"a", "b", "c"}, true},
		"of four, by another":  {[]string{"a", "b", "c", "d"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			all := newCluster(t, c.members...)
			leader, others := leaderOf(t, all...)
			remover := others[0]
			if c.byItself {
				remover = leader
			}
			require.NoError(t, remover.remove(leader.name, false))
			requireGone(t, leader, c.byItself)
			requireExactly(t, others...)
			_, err := others[0].record("x").Find(leader.name)
			assert.ErrorIs(t, err, intent.ErrNoSuchNode)

			require.NoError(t, leader.join(others[0].invite(leader.name)))
			requireExactly(t, all...)
		})
	}
}

func TestADeadMemberNeedsForceAndFindsOutLater(t *testing.T) {
	t.Parallel()
	ms := newCluster(t, "a", "b", "c.maas")
	ms[2].crash()
	assert.ErrorContains(t, ms[1].remove("C", false), "--force")
	assert.ErrorContains(t, ms[1].remove("nobody", true), "cluster list")
	require.NoError(t, ms[1].remove("C", true))
	requireExactly(t, ms[0], ms[1])
	ms[2].start()
	requireGone(t, ms[2], false)
}

func TestRemovingALiveMemberNeverCostsTheQuorum(t *testing.T) {
	t.Parallel()
	leader, others := leaderOf(t, newCluster(t, "a", "b", "c")...)
	others[0].crash()
	require.NoError(t, leader.remove(others[1].name, false))
	leader.record("x")
	assert.ErrorContains(t, leader.remove(leader.name, true), "no other member answers")
	leader.record("y")
}

func TestTheLastMemberLeavesOnlyByForce(t *testing.T) {
	t.Parallel()
	a := newCluster(t, "a")[0]
	assert.ErrorContains(t, a.remove("a", false), "last member")
	require.NoError(t, a.remove("a", true))
	assert.False(t, a.isMember())
	kept, _ := filepath.Glob(filepath.Join(a.dir, "backups", "*", "copy.json"))
	assert.Len(t, kept, 1)
	assert.NoError(t, a.Bootstrap(t.Context(), operator, a.enrolment()))
}

// Before its first snapshot, a new leader sends its whole log to a node that is down. dqlite aborts if that reaches a log that begins later.
func TestAMemberAtAnOldAddressGetsNothingThatWasSentToTheOldOne(t *testing.T) {
	t.Parallel()
	// dqlite dials again each second, and the join must fall early in that.
	for _, delay := range []time.Duration{0, time.Second / 3, 2 * time.Second / 3} {
		t.Run(delay.String(), func(t *testing.T) {
			t.Parallel()
			all := newCluster(t, "a", "b", "c")
			requireSound(t, all[0].nodes(), all...)
			dead, others := leaderOf(t, all...)
			dead.crash()
			others[0].record("x")
			time.Sleep(2 * time.Second) // dqlite keeps only the last few messages.
			require.NoError(t, others[0].remove(dead.name, true))
			for range logEntriesKept {
				_, err := others[0].Update(t.Context(), operator, "count", increment)
				require.NoError(t, err)
			}
			require.NoError(t, os.RemoveAll(dead.dir))
			dead.start()

			time.Sleep(delay)
			require.NoError(t, dead.join(others[0].invite(dead.name)))

			time.Sleep(2 * time.Second)
			requireSound(t, others[0].nodes(), all...)
		})
	}
}
