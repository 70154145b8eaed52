package daemon

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/failover"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/kube/client"
	"github.com/dnsfloor/dnsfloor/internal/kube/lease"
	"github.com/dnsfloor/dnsfloor/internal/kube/link"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	// serversFile remembers the API servers across restarts.
	serversFile = "api-servers.json"
	// syncTimeout is how long a command waits for the view of Kubernetes.
	syncTimeout = 45 * time.Second
	// maxPendingEvents bounds the Events that wait for the API server. Later ones are dropped.
	maxPendingEvents = 64
)

var errNotConnected = plan.NotConnected.Finding("dnsfloor has no credential for Kubernetes", `run "dnsfloor connect" or "dnsfloor deploy"`)

// session is this member's work in Kubernetes, for as long as one credential lasts.
type session struct {
	*daemon
	key      sessionKey
	link     *link.Link
	mirror   *kube.Mirror
	elector  *lease.Elector
	failover *failover.Watcher
	account  *accountReview
	events   chan kube.Event

	commands commands
	// writeFailure is the loop's last error, while this member acts.
	writeFailure atomic.Pointer[error]
}

// sessionKey is what a session is made from. The zero key means no session.
type sessionKey struct{ cluster, member, token string }

func (d *daemon) wantedSession() sessionKey {
	in, _ := d.cluster.Intent()
	self, member := d.cluster.Self()
	if !member || in.Credential == nil {
		return sessionKey{}
	}
	return sessionKey{cluster: in.Cluster, member: self.Name, token: in.Credential.Token}
}

// keepSession runs a session for each credential in turn.
func (d *daemon) keepSession(ctx context.Context) {
	changes := func() (_, _ <-chan struct{}) { return d.cluster.Changed(), nil }
	supervise(ctx, changes, d.wantedSession, func(ctx context.Context, key sessionKey) {
		in, _ := d.cluster.Intent()
		if in.Credential == nil {
			return
		}
		s, err := d.newSession(key, *in.Credential)
		if err != nil {
			d.Log.Error("cannot use the stored credential", "error", err)
			return
		}
		d.session.Store(s)
		d.sessionChanged.Fire()
		defer d.session.Store(nil)
		s.run(ctx)
	})
}

// supervise runs work while key gives one value other than zero, and afresh for the next. It asks again after either change.
func supervise[Key comparable](ctx context.Context, changes func() (_, _ <-chan struct{}), key func() Key, work func(context.Context, Key)) {
	var none Key
	for ctx.Err() == nil {
		current := key()
		term, end := context.WithCancel(ctx)
		var working sync.WaitGroup
		if current != none {
			working.Go(func() { work(term, current) })
		}
		for one, other := changes(); ctx.Err() == nil && key() == current; one, other = changes() {
			select {
			case <-ctx.Done():
			case <-one:
			case <-other:
			}
		}
		end()
		working.Wait()
	}
}

func (d *daemon) newSession(key sessionKey, credential plan.Credential) (*session, error) {
	l, err := link.New(credential, filepath.Join(d.StateDir, serversFile), d.Log)
	if err != nil {
		return nil, err
	}
	kubernetes, err := client.New(l.Config())
	if err != nil {
		return nil, err
	}
	s := &session{
		daemon: d, key: key, link: l, events: make(chan kube.Event, maxPendingEvents),
		mirror:  kube.NewMirror(kubernetes, credential.Target, credential.AutoscalerNamespaces),
		elector: lease.New(kubernetes.Leases(credential.Target.Namespace), plan.LeaseName(key.cluster), key.member, d.Log),
		account: &accountReview{client: kubernetes, connection: credential.Connection},
	}
	s.failover = failover.New(failover.Config{
		View: s.failoverView, Pods: kubernetes.Pods(credential.Target.Namespace), Peers: d.cluster.PeerClient, Marked: s.marked, Log: d.Log,
	})
	return s, nil
}

func (s *session) run(ctx context.Context) {
	var tasks sync.WaitGroup
	for _, task := range []func(context.Context){
		s.link.Run, s.mirror.Run, s.verify, s.failover.Run, s.announce, s.campaign, s.standIn, s.holdWithoutLease, s.releaseAgain, s.reviewAccount,
	} {
		tasks.Go(func() { task(ctx) })
	}
	tasks.Wait()
}

// campaign stands for the Lease from the first deploy or resize until release, unless DNS is a rival's.
func (s *session) campaign(ctx context.Context) {
	var ours bool // While Kubernetes cannot be seen, the last answer stands.
	managed := func() bool {
		in, _ := s.cluster.Intent()
		if _, hasRival, err := s.rival(in); err == nil {
			ours = !hasRival
		}
		return in.Sizing != nil && ours
	}
	supervise(ctx, s.changes, managed, func(ctx context.Context, _ bool) { s.elector.Run(ctx, s.lead) })
}

// liveSession waits for the session of the current credential to see Kubernetes as it is now.
func (d *daemon) liveSession(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	s, err := d.currentSession(ctx)
	if err != nil {
		return nil, err
	}
	return s, s.catchUp(ctx)
}

// currentSession waits for the session of the current credential to start.
func (d *daemon) currentSession(ctx context.Context) (*session, error) {
	for {
		changed := d.sessionChanged.Next()
		wanted := d.wantedSession()
		if wanted == (sessionKey{}) {
			return nil, errNotConnected
		}
		if s := d.session.Load(); s != nil && s.key == wanted {
			return s, nil
		}
		select {
		case <-ctx.Done():
			return nil, errors.New(`cannot use the stored credential; see the daemon's log, and run "dnsfloor connect"`)
		case <-changed:
		}
	}
}

func (s *session) catchUp(ctx context.Context) error {
	// Time enough for the link to leave a dead server, and for watches to reopen.
	const patience = 8 * time.Second
	giveUp := time.After(patience)
	for {
		linkChanged, mirrorChanged := s.link.Changed(), s.mirror.Changed()
		err := s.trouble()
		if err == nil {
			if err = s.mirror.Await(ctx); err == nil {
				err = cmp.Or(s.mirror.Refresh(ctx), s.mirror.Err())
			}
		}
		if err == nil {
			return nil
		}
		select {
		case <-linkChanged:
		case <-mirrorChanged:
		case <-giveUp:
			return unreachable(err)
		case <-ctx.Done():
			return unreachable(err)
		}
	}
}

// trouble says why Kubernetes cannot be seen, if it cannot.
func (s *session) trouble() error {
	if err := s.link.Err(); err != nil {
		return err
	}
	return s.mirror.Err()
}

func unreachable(cause error) plan.Finding {
	remedy := `check the API server; if it has moved or the account is gone, run "dnsfloor connect"`
	if errors.Is(cause, kube.ErrStaleCache) {
		remedy = "restart every API server, and then the controller managers and schedulers, which are misled too"
	}
	return plan.KubernetesUnreachable.Finding("cannot see Kubernetes: "+cause.Error(), remedy)
}
