// Package lease elects one member through a Kubernetes Lease.
//
// client-go's elector polls, so a quick handover would cost every member a
// request or two a second. This one watches: at rest the only traffic is the
// holder's renewal. Like client-go's, it never compares two machines' clocks.
package lease

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dnsfloor/dnsfloor/internal/notify"
)

const (
	// duration is how long the others wait for a renewal before they take over.
	duration = 12 * time.Second
	// renewDeadline is how long the holder acts on one renewal. The rest of duration is its time to stop.
	renewDeadline = 10 * time.Second
	renewEvery    = 3 * time.Second
	retryEvery    = time.Second
	// requestTimeout is the slowest that an API server can be, for one renewal to follow another within the renewDeadline.
	requestTimeout = renewDeadline / 2
	// yieldPause leaves the others time to take a Lease that was yielded.
	yieldPause = 4 * time.Second
)

// Leases reaches the Leases of one namespace.
type Leases interface {
	Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Elector campaigns for one Lease.
type Elector struct {
	leases     Leases
	name       string
	identity   string
	log        *slog.Logger
	changed    chan struct{}
	errChanged notify.Signal
	// breaks counts the times that the Lease did not follow on from what was last seen.
	breaks atomic.Int64

	mu sync.Mutex
	// last is the Lease as last seen, and seen is when it was first seen so.
	last *coordinationv1.Lease
	seen time.Time
	err  error
}

// New returns an elector for a member. No two members may share an identity.
func New(leases Leases, name, identity string, log *slog.Logger) *Elector {
	return &Elector{
		leases:   leases,
		name:     name,
		identity: identity,
		log:      log,
		changed:  make(chan struct{}, 1),
	}
}

// Run campaigns until ctx ends, and calls lead for each term that it wins. lead's
// context ends when the Lease is lost. If lead returns by itself, the member
// yields to the others. The Lease is released only after lead has returned.
func (e *Elector) Run(ctx context.Context, lead func(ctx context.Context)) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { e.watch(ctx) })
	defer e.setErr(nil)

	for {
		won, ok := e.campaign(ctx)
		if !ok {
			return
		}
		if lost := e.serve(ctx, won, lead); lost {
			continue
		}
		e.release(ctx)
		notify.Sleep(ctx, yieldPause)
	}
}

// Holder returns the member that holds the Lease, or "" if none does. It does no I/O.
func (e *Elector) Holder() string {
	_, holder, _ := e.current()
	return holder
}

// Err says why this member cannot take or keep the Lease. It is nil while another holds it.
func (e *Elector) Err() error {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.err
}

// ErrChanged returns a channel that is closed when Err next turns to or from nil.
func (e *Elector) ErrChanged() <-chan struct{} { return e.errChanged.Next() }

// Breaks rises whenever the Lease is anything but renewed, or its watch has missed a renewal.
// A restore of etcd does one or the other on every member, so they notice it with no request of their own.
func (e *Elector) Breaks() int64 { return e.breaks.Load() }

func (e *Elector) setErr(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil && e.err == nil {
		e.log.Warn("no member holds the Lease", "error", err)
	}
	if (err == nil) != (e.err == nil) {
		e.errChanged.Fire()
	}
	e.err = err
}

// campaign waits to win the Lease, and returns when the winning request was sent.
func (e *Elector) campaign(ctx context.Context) (won time.Time, ok bool) {
	for ctx.Err() == nil {
		if _, holder, left := e.current(); holder != "" && holder != e.identity {
			e.setErr(nil)
			select {
			case <-e.changed:
			case <-time.After(left):
			case <-ctx.Done():
			}
			continue
		}
		// A write cut short might still succeed, and then nobody would release the Lease.
		switch sent, err := e.acquireOrRenew(ctx, context.WithoutCancel(ctx)); {
		case err == nil:
			e.setErr(nil)
			return sent, true
		case errors.Is(err, errTaken), ctx.Err() != nil:
		case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err): // Another member was quicker.
			notify.Sleep(ctx, retryEvery)
		default:
			e.setErr(fmt.Errorf("cannot take the Lease: %w", err))
			notify.Sleep(ctx, retryEvery)
		}
	}
	return time.Time{}, false
}

// serve renews the Lease until lead has returned, and reports whether it was lost meanwhile.
func (e *Elector) serve(ctx context.Context, won time.Time, lead func(context.Context)) (lost bool) {
	term, endTerm := context.WithCancel(ctx)
	defer endTerm()
	// A timer of its own ends the term on time, however long a renewal hangs.
	expiry := time.AfterFunc(time.Until(won.Add(renewDeadline)), endTerm)
	defer expiry.Stop()

	renewing, stopRenewing := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer stopRenewing()
		if term.Err() == nil {
			lead(term)
		}
	}()

	// The pauses run from the sending of a request, so that a slow answer does not add to them.
	for next := won.Add(renewEvery); e.awaitRenewal(renewing, time.Until(next)); {
		next = time.Now().Add(retryEvery)
		switch sent, err := e.acquireOrRenew(renewing, renewing); {
		case err == nil:
			expiry.Reset(time.Until(sent.Add(renewDeadline)))
			next = sent.Add(renewEvery)
		case errors.Is(err, errTaken):
			endTerm()
			<-renewing.Done()
		default:
			e.log.Debug("cannot renew the Lease", "error", err)
		}
	}
	return term.Err() != nil && ctx.Err() == nil
}

// awaitRenewal waits out the pause, or until another member seems to hold the
// Lease. It reports false if ctx ends first.
func (e *Elector) awaitRenewal(ctx context.Context, pause time.Duration) bool {
	due := time.After(pause)
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-due:
			return true
		case <-e.changed:
			if e.Holder() != e.identity {
				return true
			}
		}
	}
	return false
}
