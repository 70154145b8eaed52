package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/store"
)

const (
	// quorumTimeout is how long a transaction waits for a leader: enough for several elections.
	quorumTimeout = 10 * time.Second
	catchUpPause  = 50 * time.Millisecond
)

// errBehind means that the database has lost changes which a copy holds.
var errBehind = errors.New(`the database has lost changes that this member knows of, and its leader has not got them back; ` +
	`try again, and run "dnsfloor cluster recover" here if this lasts`)

// Update is the one way to change the intent. It calls change on the latest
// intent, again if the leader is lost, and stores the result at most once, with
// its differences in the history. An error of change is returned as it is.
//
// change runs under the database's write lock, so it must be quick and must not use the database.
func (c *Cluster) Update(ctx context.Context, who, why string, change func(plan.Intent) (plan.Intent, error)) (plan.Intent, error) {
	state, err := c.transact(ctx, func(_ context.Context, tx *store.Tx) error {
		after, err := change(tx.Intent)
		if err == nil && !plan.Same(tx.Intent, after) {
			tx.Record(entries(c.now(), who, plan.Changes(tx.Intent, after, why)...)...)
			tx.Intent = after
		}
		return err
	})
	return state.Intent, err
}

// Confirm returns an intent that holds every change acknowledged before the call, and refreshes the copy.
// Like every change, it fails with the finding record-diverged while there is more than one record.
func (c *Cluster) Confirm(ctx context.Context) (plan.Intent, error) {
	state, err := c.transact(ctx, unchanged)
	return state.Intent, err
}

// Read is Confirm for showing the intent. While the record has diverged, it returns this member's side.
func (c *Cluster) Read(ctx context.Context) (plan.Intent, error) {
	if len(c.RivalIntents()) > 0 {
		in, _ := c.Intent()
		return in, nil
	}
	return c.Confirm(ctx)
}

// Append adds to the history those entries that it lacks, so it is safe to call again after ErrOutcomeUnknown.
func (c *Cluster) Append(ctx context.Context, entries ...store.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	_, err := c.transact(ctx, func(ctx context.Context, tx *store.Tx) error {
		kept, err := tx.History(ctx, 0)
		tx.Record(slices.DeleteFunc(slices.Clone(entries), func(e store.Entry) bool {
			return slices.ContainsFunc(kept, func(k store.Entry) bool { return k.Time.Equal(e.Time) && k.Who == e.Who && k.What == e.What })
		})...)
		return err
	})
	return err
}

// History returns the latest limit entries, oldest first. Zero means all that are kept.
func (c *Cluster) History(ctx context.Context, limit int) (history []store.Entry, err error) {
	_, err = c.read(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
		history, err = tx.History(ctx, limit)
		return err
	})
	return history, err
}

func unchanged(context.Context, *store.Tx) error { return nil }

// operation is the work of one transaction.
type operation = func(context.Context, *store.Tx) error

func (c *Cluster) transact(ctx context.Context, change operation) (store.State, error) {
	return c.inSession(ctx, func(s *session) (store.State, error) { return s.transact(ctx, change) })
}

// read also works while the record has diverged, when the operator needs to compare the sides.
func (c *Cluster) read(ctx context.Context, read operation) (store.State, error) {
	return c.inSession(ctx, func(s *session) (store.State, error) { return s.transactOnOwnSide(ctx, read) })
}

// inSession runs a transaction, and again if the session is replaced before anything was stored, as for a new log.
func (c *Cluster) inSession(ctx context.Context, run func(*session) (store.State, error)) (store.State, error) {
	for {
		s, err := c.member()
		if err != nil {
			return store.State{}, err
		}
		state, err := run(s)
		if !errors.Is(err, errClosed) || errors.Is(err, ErrOutcomeUnknown) {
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
		if known := s.copy.load().record; len(known.Rivals) > 0 {
			return divergence(known)
		}
		return nil
	}
	if err := diverged(); err != nil {
		return store.State{}, err
	}
	var found int64
	state, err := s.transactOnOwnSide(ctx, func(ctx context.Context, tx *store.Tx) error {
		found = tx.Revision
		known := s.copy.load().record
		if known.Rivals = known.Rivals.with(known.conflicts(tx.State)); len(known.Rivals) > 0 {
			return divergence(known)
		}
		return change(ctx, tx)
	})
	switch finding := diverged(); {
	case err != nil || finding == nil:
		return state, err
	case state.Revision > found: // Passing the change on has brought the other side to light.
		return store.State{}, fmt.Errorf("%w: %w", ErrOutcomeUnknown, finding)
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
		_ = s.settle(ctx) // The next attempt shows whether it helped.
		select {
		case <-ctx.Done():
			return store.State{}, err
		case <-time.After(catchUpPause):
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
		if _, rival := conflicts[fromDatabase]; rival {
			known.Rivals = known.Rivals.with(conflicts)
			return divergence(known)
		}
		if tx.Compare(known.State) == store.Older {
			return errBehind
		}
		return change(bounded, tx)
	})
	if _, rival := conflicts[fromDatabase]; rival || errors.Is(err, errBehind) {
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

// explain says why the database was unavailable to a caller with this context, and leaves other errors alone.
func (s *session) explain(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrUnavailable) {
		return err
	}
	s.log.Debug("the database did not answer", "error", err)
	cause := ErrNoQuorum
	switch {
	case !s.isMember():
		cause = ErrNotMember
	case errors.Is(ctx.Err(), context.Canceled):
		cause = ctx.Err()
	case s.ctx.Err() != nil:
		cause = errClosed
	case diskIsFull(s.dir):
		cause = fmt.Errorf("%w; here, %w", cause, checkSpace(s.dir))
	}
	if errors.Is(err, ErrOutcomeUnknown) {
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause)
	}
	return cause
}

func entries(now time.Time, who string, changes ...plan.Change) []store.Entry {
	list := make([]store.Entry, len(changes))
	for i, change := range changes {
		list[i] = store.Entry{Time: now, Who: who, Change: change}
	}
	return list
}

// memberChange describes a member's arrival, departure or move, by its addresses.
func memberChange(name, from, to, why string) plan.Change {
	return plan.Change{What: "member " + name, From: from, To: to, Why: why}
}
