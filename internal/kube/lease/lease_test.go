package lease

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// election fails its test if two members ever lead at once.
type election struct {
	t      *testing.T
	server *server
	leader atomic.Pointer[string]
	terms  atomic.Int32
}

type member struct {
	*Elector
	connection *connection
	yield      chan struct{}
	stop       func()
}

// windDown is how long a leader takes to stop.
const windDown = 500 * time.Millisecond

func inElection(t *testing.T, test func(*testing.T, *election)) {
	synctest.Test(t, func(t *testing.T) {
		test(t, &election{t: t, server: &server{watchers: map[*connection]*watch.RaceFreeFakeWatcher{}}})
	})
}

func (e *election) start(name string) member {
	m := member{connection: &connection{server: e.server}, yield: make(chan struct{})}
	m.Elector = New(m.connection, "lease", name, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(e.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		m.Run(ctx, func(ctx context.Context) {
			e.terms.Add(1)
			assert.Nil(e.t, e.leader.Swap(&name), "%s leads beside another member", name)
			defer e.leader.Store(nil)
			select {
			case <-ctx.Done():
				time.Sleep(windDown)
			case <-m.yield:
			}
		})
	})
	m.stop = func() { cancel(); running.Wait() }
	e.t.Cleanup(m.stop)
	synctest.Wait()
	return m
}

func (e *election) leaderAfter(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	if name := e.leader.Load(); name != nil {
		return *name
	}
	return ""
}

func TestAtRestOnlyTheHolderSendsRequests(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a, b, c := e.start("a"), e.start("b"), e.start("c")
		e.server.requests.Store(0)
		assert.Equal(t, "a", e.leaderAfter(time.Minute))
		assert.EqualValues(t, 20, e.server.requests.Load())
		assert.EqualValues(t, 1, e.terms.Load())
		assert.Equal(t, []string{"a", "a", "a"}, []string{a.Holder(), b.Holder(), c.Holder()})
	})
}

func TestACleanStopHandsOverAtOnce(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a := e.start("a")
		e.start("b")
		a.stop()
		assert.Equal(t, "b", e.leaderAfter(0))
	})
}

func TestAHolderThatIsCutOffStopsBeforeAnotherStarts(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a, b := e.start("a"), e.start("b")
		a.connection.cut.Store(true)
		assert.Empty(t, e.leaderAfter(11*time.Second))
		assert.Equal(t, "b", e.leaderAfter(time.Second))
		assert.Empty(t, a.Holder())

		a.connection.cut.Store(false)
		assert.Equal(t, "b", e.leaderAfter(time.Minute))
		assert.Equal(t, []string{"b", "b"}, []string{a.Holder(), b.Holder()})
	})
}

func TestAShortOutageEndsNoTerm(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a := e.start("a")
		e.start("b")
		a.connection.cut.Store(true)
		time.Sleep(6 * time.Second)
		a.connection.cut.Store(false)
		assert.Equal(t, "a", e.leaderAfter(time.Minute))
		assert.EqualValues(t, 1, e.terms.Load())
	})
}

func TestARestartedHolderResumesAtOnce(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a := e.start("a")
		e.start("b")
		a.connection.cut.Store(true)
		a.stop()
		e.start("a")
		assert.Equal(t, "a", e.leaderAfter(0))
	})
}

func TestAMemberThatYieldsStandsBack(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a := e.start("a")
		a.yield <- struct{}{}
		assert.Empty(t, e.leaderAfter(3*time.Second))
		assert.Empty(t, a.Holder())
		assert.Equal(t, "a", e.leaderAfter(time.Second), "nobody else wanted the Lease")

		e.start("b")
		a.yield <- struct{}{}
		assert.Equal(t, "b", e.leaderAfter(0))
	})
}

func TestADeletedLeaseIsPutBackByItsHolder(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		e.start("a")
		b := e.start("b")
		const ours, theirs = intent.AnnotationPrefix + "address", "kubernetes.io/description"
		require.NoError(t, b.Annotate(t.Context(), ours, "known"))
		require.NoError(t, b.Annotate(t.Context(), theirs, "text"))
		synctest.Wait()
		e.server.delete()
		assert.Equal(t, "a", e.leaderAfter(time.Minute))
		assert.Equal(t, "a", b.Holder())
		assert.Equal(t, "known", b.Annotation(ours), "what the members remember comes back with it")
		assert.Empty(t, b.Annotation(theirs), "the account's admission policy would refuse it")
		assert.EqualValues(t, 1, e.terms.Load())
	})
}

func TestAHolderStopsWhenTheLeaseNamesAnother(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a := e.start("a")
		e.server.mu.Lock()
		e.server.lease.Spec.HolderIdentity = new("gone")
		e.server.store(e.server.lease)
		e.server.mu.Unlock()
		assert.Empty(t, e.leaderAfter(windDown))
		assert.Equal(t, "gone", a.Holder())
		assert.Equal(t, "a", e.leaderAfter(duration))
	})
}

func TestASlowServerEndsNoTermAndPreventsNoHandover(t *testing.T) {
	for _, delay := range []time.Duration{3200 * time.Millisecond, 4900 * time.Millisecond} {
		inElection(t, func(t *testing.T, e *election) {
			a, b := e.start("a"), e.start("b")
			a.connection.delay.Store(int64(delay))
			b.connection.delay.Store(int64(delay))
			assert.Equal(t, "a", e.leaderAfter(time.Minute))
			a.stop()
			assert.Equal(t, "b", e.leaderAfter(duration+delay))
			assert.Equal(t, "b", e.leaderAfter(time.Minute))
			assert.EqualValues(t, 2, e.terms.Load())
		})
	}
}

func TestEveryMemberSaysWhyItCannotTakeTheLease(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a, b := e.start("a"), e.start("b")
		a.connection.forbidden.Store(true)
		b.connection.forbidden.Store(true)
		assert.Empty(t, e.leaderAfter(duration))
		assert.ErrorContains(t, a.Err(), "forbidden")
		assert.ErrorContains(t, b.Err(), "forbidden")

		b.connection.forbidden.Store(false)
		assert.Equal(t, "b", e.leaderAfter(2*retryEvery))
		assert.NoError(t, a.Err(), "another member holds it")
		assert.NoError(t, b.Err())
	})
}

func TestALeaseThatGoesBackIsABreakForEveryMember(t *testing.T) {
	inElection(t, func(t *testing.T, e *election) {
		a, b := e.start("a"), e.start("b")
		e.server.mu.Lock()
		backup := e.server.lease.DeepCopy()
		e.server.mu.Unlock()
		breaksA, breaksB := a.Breaks(), b.Breaks()
		e.leaderAfter(time.Minute)
		assert.Equal(t, []int64{breaksA, breaksB}, []int64{a.Breaks(), b.Breaks()}, "renewals are no break")

		e.server.mu.Lock()
		e.server.lease = backup
		e.server.mu.Unlock()
		assert.Equal(t, "a", e.leaderAfter(renewEvery))
		assert.Greater(t, a.Breaks(), breaksA)
		assert.Greater(t, b.Breaks(), breaksB)
		assert.EqualValues(t, 1, e.terms.Load())
	})
}
