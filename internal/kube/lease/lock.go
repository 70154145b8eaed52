package lease

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

var errTaken = errors.New("another member holds the Lease")

// lock is the Lease as one run of client-go's elector uses it. client-go's own would wait
// out a term that the watch has already seen end, and tell nobody why it failed.
type lock struct {
	*Elector
	// stop ends the run.
	stop func()
	// expiry calls stop. The elector's own deadline starts with its next request, too late for a process that was frozen.
	expiry *time.Timer
	won    atomic.Bool
}

func (l *lock) Identity() string   { return l.identity }
func (l *lock) Describe() string   { return l.name }
func (l *lock) RecordEvent(string) {}

// Get is called only at the start and after a renewal has failed, so each call is a break.
// The holder then acquires the Lease afresh, which shows the break to the others.
func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l.breaks.Add(1)
	err := l.send(ctx, func(ctx context.Context) (*coordinationv1.Lease, error) {
		return l.leases.Get(ctx, l.name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil, err
	}
	if err != nil {
		return nil, nil, l.outcome(err)
	}
	lease, holder, _ := l.current()
	if l.isOther(holder) {
		l.stop()
	}
	record := resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec)
	record.HolderIdentity, record.AcquireTime = holder, metav1.Now()
	return record, []byte(lease.ResourceVersion + holder), nil
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	// It has no managed-by label, since in a Helm release that is Helm's to set.
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.name}, Spec: resourcelock.LeaderElectionRecordToLeaseSpec(&record)}
	if deleted, _, _ := l.current(); deleted != nil {
		lease.Annotations = deleted.Annotations // An alarm may rest on the members' own, and the account may write no others.
		maps.DeleteFunc(lease.Annotations, func(key, _ string) bool { return !strings.HasPrefix(key, intent.AnnotationPrefix) })
	}
	return l.outcome(l.send(l.writing(ctx), func(ctx context.Context) (*coordinationv1.Lease, error) {
		return l.leases.Create(ctx, lease, metav1.CreateOptions{})
	}))
}

// Update starts from the Lease as last seen, so that another member's annotation is no conflict.
func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	lease, holder, _ := l.current()
	if l.isOther(holder) {
		return l.outcome(errTaken)
	}
	lease.Spec = resourcelock.LeaderElectionRecordToLeaseSpec(&record)
	return l.outcome(l.update(l.writing(ctx), lease))
}

// writing lets a first write run on. Cut short it might still succeed, and then nobody would give up the Lease.
func (l *lock) writing(ctx context.Context) context.Context {
	if l.won.Load() {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

// outcome notes how a request ended. Until the Lease is won, a failure ends the run.
func (l *lock) outcome(err error) error {
	switch {
	case err == nil:
		l.won.Store(true)
		// This counts from the answer, or a slow server would end the term. Two terms can then overlap
		// by a few seconds, which is safe since each write of a count is a compare-and-swap.
		l.expiry.Reset(renewDeadline)
		l.setErr(nil)
	case l.won.Load(), errors.Is(err, context.Canceled):
	case errors.Is(err, errTaken), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err): // Another member was quicker.
		l.stop()
	default:
		l.setErr(fmt.Errorf("cannot take the Lease: %w", err))
		l.stop()
	}
	return err
}
