package cluster

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/cluster/trust"
)

// heartbeat is how often a member compares its copy with others', and looks after its part in dqlite.
const heartbeat = 3 * time.Second

// session is one run of one membership. It starts before a join is committed, and is a member once its copy says so.
type session struct {
	*tasks
	self Member
	id   identity
	tls  *trust.Identity
	dir  membershipDir
	log  *slog.Logger
	now  func() time.Time

	copy *privateCopy
	// replica is this member's part of the database, and store its way to whoever leads that.
	replica   *replica
	store     *store.Store
	server    *http.Server
	transport *http.Transport

	listenErr, schemaErr lastError
	// arranging is held while dqlite's list of nodes is being changed.
	arranging *semaphore.Weighted
	// wake brings the next round of maintain forward.
	wake chan struct{}
	// applied is when the session started, or last asked to be admitted.
	applied atomic.Pointer[time.Time]
	// stopping tells the leader to give this member's duties to others.
	stopping atomic.Bool

	// A session ends by itself in two ways. removed is closed, by markRemoved, when the member learns
	// that it no longer belongs. renewed gives the log with which it is to start again.
	removed     chan struct{}
	markRemoved func()
	renewed     chan newLog
}

// loadSession returns nil if no membership is stored.
func (c *Cluster) loadSession() (*session, error) {
	dir := c.dir.current()
	if !exists(string(dir)) {
		return nil, nil
	}
	id, stored, err := dir.read()
	if err != nil {
		return nil, err
	}
	tls, err := id.Credentials.Identity()
	if err != nil {
		return nil, fmt.Errorf("%w; restore %s, or move %s away and join the cluster again", err, dir.identityFile(), dir)
	}
	s := &session{
		tasks: newTasks(), self: id.Member, id: id, tls: tls, dir: dir, log: c.config.Log, now: c.now,
		arranging: semaphore.NewWeighted(1), wake: make(chan struct{}, 1), removed: make(chan struct{}), renewed: make(chan newLog, 1),
	}
	s.markRemoved = sync.OnceFunc(func() { close(s.removed); c.changes.Fire() })
	s.applied.Store(new(time.Now()))
	s.copy = newPrivateCopy(s.ctx, dir, stored, s.log, c.changes.Fire)
	s.replica = newReplica(dir, s.self, s.dialRaft, s.log)
	s.server, s.transport = s.newServer(c.config.Routes), s.newTransport()
	if s.store, err = openStore(s.self.Name, nodeStore{s}, s.dialSQL); err != nil {
		s.cancel()
		return nil, err
	}
	return s, nil
}

// start never fails: without its port or its database a member can still hold the floor, and be recovered.
func (s *session) start(listener net.Listener) {
	if listener == nil {
		listener = s.listen()
	}
	s.startReplica()
	if !s.joined() {
		s.replica.open() // It has never held a log, and nobody would answer it yet.
	}
	s.serve(listener)
	s.spawn(s.syncCopies)
	s.spawn(s.maintain)
	s.spawn(s.stayConnected)
}

// syncCopies compares copies at each heartbeat, and tries again to listen and to save.
func (s *session) syncCopies() {
	// The only voter acknowledges writes on its own word, so a slow member gets a second chance to contradict it.
	answered := s.compareCopies(0) || s.replica.alone.Load() && s.compareCopies(0)
	for round := 1; ; round++ {
		s.inspectReplica(answered)
		if !s.pause(nil) {
			return
		}
		if !s.listening() {
			s.serve(s.listen())
		}
		s.copy.save()
		answered = s.compareCopies(round)
	}
}

// stop returns once nothing of the session runs or writes any more. The copy stays readable.
func (s *session) stop() error {
	if !s.end() {
		return nil
	}
	_ = s.server.Close() // It fails only for a listener that is closed already.
	s.running.Wait()
	s.transport.CloseIdleConnections()
	s.copy.save()
	_ = s.store.Close() // Closing a connection to a lost leader may fail, to no effect.
	return s.replica.close()
}

func (s *session) state() store.State { return s.copy.load().State }

// joined reports whether the member's join was committed. Before that, its copy lists only the others.
func (s *session) joined() bool {
	_, listed := s.state().Member(s.self.Key)
	return listed
}

func (s *session) isMember() bool {
	select {
	case <-s.removed:
		return false
	default:
		return s.joined()
	}
}

func (s *session) trouble() error {
	return cmp.Or(s.schemaErr.get(), s.listenErr.get(), checkHeld(s.self.Address), checkSpace(s.dir), s.replica.fault(), s.copy.failure.get())
}
