// Package controller holds the floor: it runs the loop, does the commands' work and reports the status.
// It knows nothing of dqlite or of HTTP routes, and builds without cgo.
package controller

import (
	"context"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/link"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/probe"
	"github.com/dnsfloor/dnsfloor/internal/probe/health"
)

// Store is where the intent is kept.
type Store interface {
	// Intent returns this member's copy at once, or false if it is no member.
	Intent() (intent.Intent, bool)
	// DivergedIntents returns the other sides while the record has diverged.
	DivergedIntents() []intent.Intent
	// Changed returns a channel that is closed at the next change of the intent or of the peers.
	Changed() <-chan struct{}
	// Confirm returns an intent that has every acknowledged change, and brings the copy up to it.
	Confirm(context.Context) (intent.Intent, error)
	// Update stores what change makes of the latest intent.
	Update(ctx context.Context, who, why string, change func(intent.Intent) (intent.Intent, error)) (intent.Intent, error)
}

// Peers says who runs a controller for the same intent.
type Peers interface {
	// Name returns this member's name, or nothing if it is no member.
	Name() string
	// Members returns them all, this one too.
	Members() []probe.Member
	// RoundTripper reaches their handlers.
	http.RoundTripper
}

// History is where the changes go.
type History interface {
	Append(context.Context, ...intent.HistoryEntry) error
	History(context.Context) ([]intent.HistoryEntry, error)
}

// Config is what a Controller needs.
type Config struct {
	Store   Store
	Peers   Peers
	History History
	Log     *slog.Logger
	// Host decides which remedies are shown.
	Host finding.Host
	// Paused is a pause that no command ends.
	Paused bool
	// Link returns the way to Kubernetes for a credential. The controller runs it.
	Link func(intent.Credential) (*link.Link, error)
}

// Controller is one member's work in Kubernetes.
type Controller struct {
	Config
	history  *historyQueue
	commands commandQueue
	counters counters

	// connection is nil while this member has no credential.
	connection        atomic.Pointer[connection]
	connectionChanged notify.Signal
}

// New returns a Controller that does nothing until it is run.
func New(config Config) *Controller {
	return &Controller{Config: config, history: newHistoryQueue(config), counters: newCounters()}
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	defer notify.Start(ctx, c.history.run)()
	c.keepConnection(ctx)
}

// ServeHTTP answers the peers.
func (c *Controller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch conn := c.connection.Load(); {
	case conn == nil:
		http.Error(w, "not connected to Kubernetes", http.StatusServiceUnavailable)
	case r.URL.Path == probe.ReportPath:
		probe.Handler(conn.prober.Report).ServeHTTP(w, r)
	case r.URL.Path == health.AlertPath:
		probe.Handler(conn.health.Alert).ServeHTTP(w, r)
	default:
		http.NotFound(w, r)
	}
}

// Operator is who gave a command, as the history shows it.
func (c *Controller) Operator() string {
	return strings.TrimSuffix("operator on "+c.Peers.Name(), " on ")
}

// RecentIntent is the store's intent or, when that is slow to come, this member's copy.
func (c *Controller) RecentIntent(ctx context.Context) (intent.Intent, error) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	in, err := c.Store.Confirm(ctx)
	if copied, member := c.Store.Intent(); err != nil && member {
		return copied, nil
	}
	return in, err
}

// FlushHistory stores the actions that have been taken, unless the store is slow.
func (c *Controller) FlushHistory(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	c.history.flush(ctx)
}

// These errors say whose fault a failure is, and leave its message as it is.
type (
	// InvalidError is a request that cannot be right.
	InvalidError struct{ error }
	// ForbiddenError is a request that takes an administrator.
	ForbiddenError struct{ error }
	// ConflictError is a request that does not fit how DNS is now.
	ConflictError struct{ error }
)

// Collectors returns the counters of what this member has done.
func (c *Controller) Collectors() []prometheus.Collector {
	return []prometheus.Collector{c.counters.taken, c.counters.failed, c.counters.plans}
}

type counters struct {
	taken         *prometheus.CounterVec
	failed, plans prometheus.Counter
}

func newCounters() counters {
	c := counters{
		taken:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "dnsfloor_actions_total", Help: "Actions that this member took."}, []string{"kind"}),
		failed: prometheus.NewCounter(prometheus.CounterOpts{Name: "dnsfloor_action_failures_total", Help: "Writes to Kubernetes that failed."}),
		plans:  prometheus.NewCounter(prometheus.CounterOpts{Name: "dnsfloor_plans_total", Help: "Plans that this member's loop made."}),
	}
	for _, kind := range plan.Kinds() {
		c.taken.WithLabelValues(string(kind)) // From zero, so that the first one is an increase.
	}
	return c
}
