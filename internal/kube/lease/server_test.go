package lease

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/dnsfloor/dnsfloor/internal/notify"
)

var leases = coordinationv1.Resource("leases")

// server stores one Lease as an API server does, so that tests can run on a simulated clock.
type server struct {
	mu       sync.Mutex
	lease    *coordinationv1.Lease
	version  int
	watchers map[*connection]*watch.RaceFreeFakeWatcher
	requests atomic.Int32
}

func (s *server) store(lease *coordinationv1.Lease) *coordinationv1.Lease {
	s.version++
	s.lease = lease.DeepCopy()
	s.lease.ResourceVersion = strconv.Itoa(s.version)
	s.announce(watch.Modified)
	return s.lease.DeepCopy()
}

func (s *server) announce(change watch.EventType) {
	for c, watcher := range s.watchers {
		if !c.cut.Load() {
			watcher.Action(change, s.lease.DeepCopy())
		}
	}
}

func (s *server) delete() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce(watch.Deleted)
	s.lease = nil
}

// connection is one member's way to the server. While it is cut, requests hang.
type connection struct {
	server *server
	cut    atomic.Bool
	// delay is how long each request takes, and forbidden fails them all.
	delay     atomic.Int64
	forbidden atomic.Bool
}

func (c *connection) request(ctx context.Context, serve func(*server) (*coordinationv1.Lease, error)) (*coordinationv1.Lease, error) {
	if c.cut.Load() {
		<-ctx.Done()
	}
	if delay := time.Duration(c.delay.Load()); delay > 0 {
		notify.Sleep(ctx, delay)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if c.forbidden.Load() {
		return nil, apierrors.NewForbidden(leases, "lease", errors.New("no right"))
	}
	c.server.requests.Add(1)
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return serve(c.server)
}

func (c *connection) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return c.request(ctx, func(s *server) (*coordinationv1.Lease, error) {
		if s.lease == nil {
			return nil, apierrors.NewNotFound(leases, name)
		}
		return s.lease.DeepCopy(), nil
	})
}

func (c *connection) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return c.request(ctx, func(s *server) (*coordinationv1.Lease, error) {
		if s.lease != nil {
			return nil, apierrors.NewAlreadyExists(leases, lease.Name)
		}
		return s.store(lease), nil
	})
}

func (c *connection) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return c.request(ctx, func(s *server) (*coordinationv1.Lease, error) {
		if s.lease == nil || s.lease.ResourceVersion != lease.ResourceVersion {
			return nil, apierrors.NewConflict(leases, lease.Name, errors.New("modified"))
		}
		return s.store(lease), nil
	})
}

func (c *connection) Watch(ctx context.Context, _ metav1.ListOptions) (watch.Interface, error) {
	watcher := watch.NewRaceFreeFake()
	_, err := c.request(ctx, func(s *server) (*coordinationv1.Lease, error) {
		if s.lease != nil {
			watcher.Add(s.lease.DeepCopy())
		}
		s.watchers[c] = watcher
		return s.lease, nil
	})
	return watcher, err
}
