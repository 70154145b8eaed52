// Package store keeps the intent, the members, their invitations and the history
// in dqlite. Its transactions are linearizable, and take effect at most once.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	dqlite "github.com/canonical/go-dqlite/v3/driver"
	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/semaphore"
)

var (
	// ErrUnavailable means that no leader committed the transaction before its context ended.
	ErrUnavailable = errors.New("the database is unavailable")
	// ErrOutcomeUnknown accompanies an error when a commit was sent and never answered.
	ErrOutcomeUnknown = errors.New("the change may or may not have been stored")
)

// Store is one member's handle on the database.
type Store struct {
	db     *sql.DB
	writer string
	// turn admits one transaction at a time, so that one receipt for each writer is enough.
	turn *semaphore.Weighted
	// reads limits the reads outside transactions, which unauthenticated callers can cause.
	reads *semaphore.Weighted
}

// New returns a store on which the named member writes. It does no I/O.
func New(connector driver.Connector, writer string) *Store {
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(1)
	return &Store{db: db, writer: writer, turn: semaphore.NewWeighted(1), reads: semaphore.NewWeighted(1)}
}

// Close closes the store's connections.
func (s *Store) Close() error { return s.db.Close() }

// Reconnect makes the next transaction look for the leader again.
func (s *Store) Reconnect() {
	s.db.SetMaxIdleConns(0)
	s.db.SetMaxIdleConns(1)
}

// Connected reports whether a connection waits for the next transaction.
func (s *Store) Connected() bool { return s.db.Stats().Idle > 0 }

// Transact calls change on the latest state, stores what it asks for and returns
// the resulting state. The caller's own copy, known, saves reading what it has.
//
// change is called again after a lost leader, until ctx ends. Its error is
// returned as it is. Even then, and even if nothing changed, a receipt is
// committed: dqlite answers reads without asking a majority, so only a commit
// proves that what change saw did not come from a deposed leader.
func (s *Store) Transact(ctx context.Context, known State, change func(*Tx) error) (State, error) {
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return State{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer s.turn.Release(1)

	var (
		result     State
		refusal    error
		unanswered = map[string]State{} // the results of the commits that were sent, by receipt
	)
	err := s.retry(ctx, func(conn *sql.Conn) error {
		tx, lastReceipt, err := s.begin(ctx, conn, known)
		if err != nil {
			return err
		}
		if earlier, committed := unanswered[lastReceipt]; committed {
			result, refusal = earlier, nil
			discard(conn)
			return nil
		}

		known, result = tx.stored, tx.stored
		var writes []statement
		if refusal = change(tx); tx.failure != nil {
			return tx.failure
		} else if refusal == nil {
			result, writes = tx.outcome(s.writer)
		}
		receipt := rand.Text()
		sign := statement{`REPLACE INTO receipts VALUES (?, ?)`, []any{s.writer, receipt}}
		if err := tx.run(ctx, append(writes, sign)...); err != nil {
			return err
		}
		if len(writes) > 0 {
			unanswered[receipt] = result
		}
		return tx.run(ctx, statement{query: `COMMIT`})
	})
	switch {
	case err == nil:
		return result, refusal
	case len(unanswered) > 0:
		return State{}, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	default:
		return State{}, err
	}
}

// readRow reads one row without taking the write lock.
func (s *Store) readRow(ctx context.Context, read statement, into ...any) error {
	if err := s.reads.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	defer s.reads.Release(1)
	return s.retry(ctx, func(conn *sql.Conn) error {
		return conn.QueryRowContext(ctx, read.query, read.args...).Scan(into...)
	})
}

// begin takes the write lock, and returns with it the receipt of this writer's last commit.
func (s *Store) begin(ctx context.Context, conn *sql.Conn, known State) (*Tx, string, error) {
	tx := &Tx{conn: conn}
	if err := tx.run(ctx, statement{query: `BEGIN IMMEDIATE`}); err != nil {
		return nil, "", err
	}
	if err := tx.migrate(ctx); err != nil {
		return nil, "", err
	}
	stored, receipt, err := readState(ctx, conn, s.writer, known)
	tx.State, tx.stored, tx.base = stored, stored, stored
	return tx, receipt, err
}

// retry runs attempt on a connection to the leader until it works, fails for good or ctx ends.
func (s *Store) retry(ctx context.Context, attempt func(*sql.Conn) error) error {
	pause := &backoff.ExponentialBackOff{
		InitialInterval: time.Millisecond, Multiplier: 4, RandomizationFactor: 0.5, MaxInterval: 100 * time.Millisecond,
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		conn, err := s.db.Conn(ctx)
		if err == nil {
			defer discard(conn) // After a failure or a panic it may hold the write lock.
			if err = attempt(conn); err == nil {
				_ = conn.Close() // This returns it to the pool, out of discard's reach.
			}
		}
		if err != nil && !transient(err) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pause))
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil || transient(err):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	default:
		return fmt.Errorf("cannot use the database: %w", err)
	}
}

// discard closes the connection, which rolls back without waiting on a leader that may be gone.
func discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn })
}

// transient reports whether err comes from a busy, changing or unreachable leader.
func transient(err error) bool {
	if sqlErr, ok := errors.AsType[dqlite.Error](err); ok {
		const busy, interrupted, ioError, primaryCode = 5, 9, 10, 0xff
		return slices.Contains([]int{busy, interrupted, ioError}, sqlErr.Code&primaryCode)
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, driver.ErrBadConn) || errors.Is(err, sql.ErrConnDone) ||
		errors.Is(err, dqlite.ErrNoAvailableLeader) || errors.Is(err, io.ErrUnexpectedEOF)
}
