package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/store"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// heartbeat is how often a member compares its copy with others', and the leader looks over dqlite's roles.
const heartbeat = 3 * time.Second

// session is one run of one membership: its port, its dqlite node and its copy of the state.
// It starts before a join is committed, and is a member once its copy says so.
type session struct {
	self    Member
	id      identity
	tls     *trust.Identity
	dir     membershipDir
	log     *slog.Logger
	now     func() time.Time
	changes *notify.Signal
	// applied is when the session started, or last asked to be admitted.
	applied atomic.Pointer[time.Time]

	ctx    context.Context // It is the session's lifetime.
	cancel context.CancelFunc
	tasks  sync.WaitGroup
	// removed is closed when the member learns that it no longer belongs.
	removed chan struct{}
	// stopping tells the leader to give this member's duties to others.
	stopping atomic.Bool

	server    *http.Server
	transport *http.Transport
	store     *store.Store
	// node is nil if dqlite could not start, and nodeErr says why.
	node    *node
	nodeErr error
	// arranging is held while dqlite's list of nodes is being changed.
	arranging *semaphore.Weighted

	// copy is replaced under mu, and read without it.
	copy atomic.Pointer[snapshot]

	mu        sync.Mutex
	listenErr error
	saveErr   error
	schemaErr error

	saving sync.Mutex
	saved  int64
}

// loadSession returns nil if no membership is stored.
func (c *Cluster) loadSession() (*session, error) {
	dir := c.dir.current()
	if !exists(string(dir)) {
		return nil, nil
	}
	id, state, err := dir.read()
	if err != nil {
		return nil, err
	}
	tls, err := id.Credentials.Identity()
	if err != nil {
		return nil, fmt.Errorf("%w; restore %s, or move %s away and join the cluster again", err, dir.identityFile(), dir)
	}
	s := &session{
		self: id.Member, id: id, tls: tls, dir: dir,
		log: c.config.Log, now: c.now, changes: &c.changes,
		removed: make(chan struct{}), arranging: semaphore.NewWeighted(1), saved: state.Revision,
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.applied.Store(new(time.Now()))
	s.copy.Store(s.snapshotOf(state, nil))
	s.server, s.transport = s.newServer(c.config.Routes), s.newTransport()
	if s.store, err = openStore(s.self.Name, roster{s}, s.dialSQL); err != nil {
		s.cancel()
		return nil, err
	}
	return s, nil
}

// start never fails: without its port or its database a member can still hold the floor, and be recovered.
func (s *session) start(listener net.Listener) {
	if s.node, s.nodeErr = resumeNode(s.dir.database(), s.self, s.dialRaft); s.nodeErr != nil {
		s.nodeErr = fmt.Errorf(`%w; remove this member and join it again, or run "dnsfloor cluster recover" if no other has quorum`, s.nodeErr)
		s.log.Error("running without a database", "error", s.nodeErr)
	}
	s.serve(listener)
	s.spawn(func() {
		for round := 0; ; round++ {
			s.compareCopies(round)
			if !s.pause() {
				return
			}
			if !s.listening() {
				s.serve(nil)
			}
			s.save()
		}
	})
	s.spawn(func() {
		for s.pause() {
			s.tend()
		}
	})
}

// pause waits for the next heartbeat, and reports whether the session is still running.
func (s *session) pause() bool {
	select {
	case <-s.ctx.Done():
		return false
	case <-time.After(heartbeat):
		return true
	}
}

// stop returns once nothing of the session runs or writes any more. The copy stays readable.
func (s *session) stop() error {
	s.mu.Lock()
	running := s.ctx.Err() == nil
	s.cancel()
	s.mu.Unlock()
	if !running {
		return nil
	}
	_ = s.server.Close() // It fails only for a listener that is closed already.
	s.tasks.Wait()
	s.transport.CloseIdleConnections()
	s.save()
	_ = s.store.Close() // Closing a connection to a lost leader may fail, to no effect.
	if s.node == nil {
		return nil
	}
	return s.node.close()
}

// enter counts the caller among the session's tasks, unless it has stopped. The caller then calls tasks.Done.
func (s *session) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.tasks.Add(1)
	return true
}

// spawn runs a task that stop waits for, and reports whether it did.
func (s *session) spawn(task func()) bool {
	if !s.enter() {
		return false
	}
	go func() {
		defer s.tasks.Done()
		task()
	}()
	return true
}

// bound returns a context that also ends with the session, and after the timeout.
func (s *session) bound(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	detach := context.AfterFunc(s.ctx, cancel)
	return ctx, func() { detach(); cancel() }
}

// serve starts answering on the member's address, which it binds unless it is given a listener.
func (s *session) serve(listener net.Listener) {
	var err error
	if listener == nil {
		if listener, err = listen(s.self.Address); err != nil {
			err = fmt.Errorf("%w; %s", err, newAddressAdvice)
		}
	}
	s.note(&s.listenErr, err, "other members cannot reach this one")
	if err == nil && !s.spawn(func() { _ = s.server.ServeTLS(listener, "", ""); closeListener(listener) }) {
		closeListener(listener)
	}
}

func (s *session) listening() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listenErr == nil
}

// reachable also notices an address that was taken from the machine, which a listener does not.
func (s *session) reachable() bool { return s.listening() && checkHeld(s.self.Address) == nil }

// note keeps the latest result of something that is tried again and again, and logs when it starts to fail.
func (s *session) note(kept *error, err error, consequence string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && *kept == nil && !errors.Is(err, context.Canceled) {
		s.log.Error(consequence, "error", err)
	}
	*kept = err
}

func (s *session) trouble() error {
	moved, full := checkHeld(s.self.Address), checkSpace(s.dir)
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.schemaErr, s.listenErr, moved, full, s.nodeErr, s.saveErr)
}
