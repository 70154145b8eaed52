package failover

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/kube/marking"
	"github.com/dnsfloor/dnsfloor/internal/notify"
)

const (
	// round is the time between probes, and how long each waits for its answer.
	// Silence is counted in rounds, so a stall of this process adds one at most.
	round = 400 * time.Millisecond
	// viewInterval is how often the list of pods to probe is brought up to date.
	viewInterval = 5 * round

	// A vote follows each round at first, and comes less often if the silence lasts.
	fastVotesFor     = 10 * time.Second
	slowVoteInterval = 2 * time.Second
)

// Config is what a Watcher needs from the daemon.
type Config struct {
	// View is called about twice a second and before each vote, from several goroutines.
	View func() View
	// Marker is used only once a node is found dead, or an endpoint disagrees with its pod.
	Marker *marking.Marker
	// Peers returns a client that reaches https://<Address>/1.0/peer/ as this member.
	Peers func() *http.Client
	// Marked is told of each marking that this member made. It must not block.
	Marked func(Marking)
	Log    *slog.Logger
}

// Watcher is one member's part in failover.
type Watcher struct {
	config  Config
	targets targets
	// claiming holds, for each Member that has given a report, whether it claims its markings.
	claiming sync.Map
	// sendProbes is the network, which the simulation replaces.
	sendProbes func(context.Context, []probe, time.Time)
}

// New returns a Watcher that does nothing until it is run.
func New(config Config) *Watcher {
	return &Watcher{config: config, targets: targets{asked: map[types.UID]time.Time{}}, sendProbes: sendProbes}
}

// StoppedAnswering reports whether a pod used to answer this member, and did not when it was last asked.
func (w *Watcher) StoppedAnswering(pod types.UID) bool { return w.targets.stoppedAnswering(pod) }

// Run probes and marks until ctx ends.
func (w *Watcher) Run(ctx context.Context) {
	// Votes run apart, so that a slow API server never holds up the probes.
	lost := make(chan struct{}, 1)
	var tasks sync.WaitGroup
	tasks.Go(func() { w.holdVotes(ctx, lost) })
	tasks.Go(func() { w.keepEndpoints(ctx) })
	tasks.Go(func() { w.learnVersions(ctx) })
	defer tasks.Wait()

	for ctx.Err() == nil {
		view := w.config.View()
		if !view.observing() {
			w.targets.follow(nil)
			notify.Sleep(ctx, viewInterval)
			continue
		}
		w.targets.follow(view.Pods)
		for range viewInterval / round {
			w.probeRound(ctx, lost)
		}
	}
}

func (w *Watcher) probeRound(ctx context.Context, lost chan<- struct{}) {
	if ctx.Err() != nil {
		return
	}
	deadline := time.Now().Add(round)
	probes := w.targets.nextProbes(time.Now())
	w.sendProbes(ctx, probes, deadline)
	if w.targets.record(probes, time.Now()) {
		select {
		case lost <- struct{}{}:
		default:
		}
	}
	notify.Sleep(ctx, time.Until(deadline))
}

func (w *Watcher) holdVotes(ctx context.Context, lost <-chan struct{}) {
	var began, ended time.Time
	var complained bool
	for {
		select {
		case <-ctx.Done():
			return
		case <-lost:
		}
		if time.Since(ended) > slowVoteInterval {
			began, complained = time.Now(), false
		}
		if err := w.holdVote(ctx); err != nil && !complained && ctx.Err() == nil {
			w.config.Log.Warn("A DNS pod's node is silent, but failover cannot act yet", "error", err)
			complained = true
		}
		if time.Since(began) > fastVotesFor {
			notify.Sleep(ctx, slowVoteInterval)
		}
		ended = time.Now()
	}
}
