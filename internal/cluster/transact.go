package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/cluster/store"
	"github.com/dnsfloor/dnsfloor/internal/notify"
)

const (
	// quorumTimeout is how long a transaction waits for a leader: enough for several elections.
	quorumTimeout = 10 * time.Second
	retryPause    = 50 * time.Millisecond
)

// errBehind means that the database has lost changes which a copy holds.
var errBehind = errors.New(`the database has lost changes that this member knows of, and its leader has not got them back; ` +
	`try again, and run "dnsfloor cluster recover" here if this lasts`)

func unchanged(context.Context, *store.Tx) error { return nil }

// operation is the work of one transaction.
type operation = func(context.Context, *store.Tx) error

func (c *Cluster) transact(ctx context.Context, change operation) (store.State, error) {
	return c.inSession(ctx, func(s *session) (store.State, error) { return s.transact(ctx, change) })
}

// inSession runs a transaction, and again if the session is replaced before anything was stored, as for a new log.
func (c *Cluster) inSession(ctx context.Context, run func(*session) (store.State, error)) (store.State, error) {
	for {
		s, err := c.member()
		if err != nil {
			return store.State{}, err
		}
		state, err := run(s)
		if !errors.Is(err, errClosed) || errors.Is(err, store.ErrOutcomeUnknown) {
			return state, err
		}
		unlock, lockErr := c.lock(ctx) // Whoever replaces the session holds it.
		if lockErr != nil {
			return state, err
		}
		unlock()
		if c.current.Load() == s {
			return state, err
		}
	}
}

// transact is transactOnOwnSide for a change that must hold for every member. It refuses while the record has diverged.
func (s *session) transact(ctx context.Context, change operation) (store.State, error) {
	diverged := func() error {
		if known := s.copy.load().record; len(known.Forks) > 0 {
			return divergence(known)
		}
		return nil
	}
	if err := diverged(); err != nil {
		return store.State{}, err
	}
	var before int64
	state, err := s.transactOnOwnSide(ctx, func(ctx context.Context, tx *store.Tx) error {
		before = tx.Revision
		known := s.copy.load().record
		if known.Forks = known.Forks.with(known.conflicts(tx.State)); len(known.Forks) > 0 {
			return divergence(known)
		}
		return change(ctx, tx)
	})
	switch finding := diverged(); {
	case err != nil || finding == nil:
		return state, err
	case state.Revision > before: // Passing the change on has brought the other side to light.
		return store.State{}, fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, finding)
	default:
		return store.State{}, finding
	}
}

// transactOnOwnSide is commit, but waits for a database that is behind to catch up.
func (s *session) transactOnOwnSide(ctx context.Context, change operation) (store.State, error) {
	ctx, cancel := context.WithTimeout(ctx, quorumTimeout)
	defer cancel()
	for {
		state, err := s.commit(ctx, change)
		if !errors.Is(err, errBehind) {
			return state, err
		}
		s.compareCopies(0)
		_ = s.requestArrange(ctx) // The next attempt shows whether it helped.
		if !notify.Sleep(ctx, retryPause) {
			return store.State{}, err
		}
	}
}

// commit runs a transaction on a database that holds all that the copy does, and publishes the state that it leaves.
func (s *session) commit(ctx context.Context, change operation) (store.State, error) {
	if err := s.checkPort(); err != nil {
		return store.State{}, err
	}
	if !s.enter() { // The store stays open while any task runs.
		return store.State{}, s.explain(ctx, store.ErrUnavailable)
	}
	defer s.running.Done()
	bounded, cancel := s.bound(ctx, quorumTimeout)
	defer cancel()
	var conflicts states
	state, err := s.store.Transact(bounded, s.state(), func(tx *store.Tx) error {
		known := s.copy.load().record
		conflicts = known.conflicts(tx.State)
		if _, conflicting := conflicts[fromDatabase]; conflicting {
			known.Forks = known.Forks.with(conflicts)
			return divergence(known)
		}
		if tx.Compare(known.State) == store.Older {
			return errBehind
		}
		return change(bounded, tx)
	})
	if _, conflicting := conflicts[fromDatabase]; conflicting || errors.Is(err, errBehind) {
		s.store.Reconnect() // It may be one of two.
	}
	if state.Revision > 0 {
		s.publish(state, conflicts) // What is committed is spread, whatever becomes of the caller.
	}
	if errors.Is(err, store.ErrNewerSchema) {
		s.schemaErr.note(err, s.log, "holding the floor from the private copy")
	}
	if err != nil {
		return store.State{}, s.explain(ctx, err)
	}
	return state, nil
}

// stayConnected spares a write the dial, which takes as long as it does: the leader hangs up on a silent client.
func (s *session) stayConnected() {
	for notify.Sleep(s.ctx, clientSilence/2) {
		if s.store.Connected() && !s.replica.alone.Load() {
			ctx, cancel := s.bound(s.ctx, clientSilence/2)
			_, _ = s.store.Head(ctx) // If no leader answers, the next transaction dials.
			cancel()
		}
	}
}

// explain says why the database was unavailable to a caller with this context, and leaves other errors alone.
func (s *session) explain(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrUnavailable) {
		return err
	}
	s.log.Debug("the database did not answer", "error", err)
	cause := api.ErrNoQuorum
	switch {
	case !s.isMember():
		cause = api.ErrNotMember
	case errors.Is(ctx.Err(), context.Canceled):
		cause = ctx.Err()
	case s.ctx.Err() != nil:
		cause = errClosed
	case diskIsFull(s.dir):
		cause = fmt.Errorf("%w; here, %w", cause, checkSpace(s.dir))
	}
	if errors.Is(err, store.ErrOutcomeUnknown) {
		return fmt.Errorf("%w: %w", store.ErrOutcomeUnknown, cause)
	}
	return cause
}
