package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const (
	// calm separates the rounds. It is too short for everything to have recovered.
	calm = 1500 * time.Millisecond
	// stormDelay is a shrink-delay that runs out between two turns of the clients' tide.
	stormDelay = 2 * time.Second
)

// Options say which storm to run. A seed fixes the faults, though not how the daemons' steps interleave.
type Options struct {
	Seed            uint64
	Faults, Members int
	// Evidence is the folder in which a failed run leaves its logs.
	Evidence string
}

type storm struct {
	Options
	*rig
	clients clients
	out     io.Writer
	log     *log.Logger

	inflicted int
	mu        sync.Mutex
	stalls    []check.Stall
}

// Storm inflicts the faults while clients work, heals everything, and fails unless every check passes.
func Storm(ctx context.Context, options Options, out io.Writer) (err error) {
	sandbox, err := harness.NewSandbox()
	if err != nil {
		return err
	}
	defer func() {
		if err != nil && ctx.Err() == nil {
			err = errors.Join(err, keepEvidence(sandbox.Dir, options.Evidence))
		}
		err = errors.Join(err, sandbox.Close())
	}()
	journal, err := os.Create(filepath.Join(sandbox.Dir, "faults.log"))
	if err != nil {
		return err
	}
	defer journal.Close()

	s := &storm{Options: options, clients: clients{seed: options.Seed}, out: io.MultiWriter(out, journal)}
	s.log = log.New(s.out, "", log.Ltime|log.Lmicroseconds|log.LUTC)
	s.log.Printf("SEED=%d FAULTS=%d MEMBERS=%d", s.Seed, s.Faults, s.Members)
	if s.rig, err = startRig(ctx, sandbox, s.Members, ambushDelay); err != nil {
		return err
	}
	if err := s.ambush(ctx); err != nil {
		return err
	}
	if err := s.deploy(ctx, stormDelay); err != nil {
		return err
	}
	if err := s.rage(ctx); err != nil {
		return err
	}
	return s.judge(ctx)
}

// rage runs the schedule. On a slow machine it goes on, to three times the faults, until there is enough to judge.
func (s *storm) rage(ctx context.Context) (err error) {
	working, abandon := context.WithCancel(ctx)
	defer abandon()
	finish := s.clients.start(working, s.members)
	defer func() {
		if err != nil {
			abandon() // A member may have been left frozen.
		}
		defer time.AfterFunc(harness.Patience, abandon).Stop()
		if finish(); err == nil && working.Err() != nil {
			err = errors.New("a daemon never answered a client")
		}
	}()

	schedule := newSchedule(s.Seed, s.Members)
	for s.inflicted < s.Faults || s.inflicted < 3*s.Faults && s.exercised() != nil {
		if !sleep(ctx, calm) {
			return ctx.Err()
		}
		s.allowShrink(ctx)
		if err := s.round(ctx, schedule.round(s.Faults-s.inflicted%s.Faults)); err != nil {
			return err
		}
	}
	return nil
}

func (s *storm) round(ctx context.Context, faults []fault) error {
	leader, acting, err := s.duties(ctx)
	if err != nil {
		return errors.Join(s.alive(), err)
	}
	duties := map[aim]*member{theLeader: leader, theActingMember: acting}
	// Faults of one process take turns.
	turns := map[*member]*sync.Mutex{}
	for _, m := range s.members {
		turns[m] = new(sync.Mutex)
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, f := range faults {
		victim := duties[f.aim]
		if victim == nil {
			victim = s.members[f.member]
		}
		s.inflicted++
		title := fmt.Sprintf("%3d %s", s.inflicted, describe(f, victim, duties))
		group.Go(func() error {
			sleep(ctx, f.after)
			if f.kind.subject() == aProcess {
				turns[victim].Lock()
				defer turns[victim].Unlock()
			}
			return s.suffer(ctx, title, f, victim)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return s.alive()
}

func describe(f fault, victim *member, duties map[aim]*member) string {
	if f.kind.subject() >= theAPIServer {
		return string(f.kind)
	}
	title := string(f.kind) + " " + victim.Name
	if victim == duties[theLeader] {
		title += ", the leader"
	}
	if victim == duties[theActingMember] {
		title += ", acting"
	}
	return title
}

func (s *storm) suffer(ctx context.Context, title string, f fault, victim *member) error {
	if f.kind.subject() == aProcess {
		if err := victim.alive(); err != nil {
			return err
		}
	}
	s.log.Printf("%s (%.1f s)", title, f.lasts.Seconds())
	began := time.Now()
	heal, err := s.inflict(ctx, f, victim)
	if err == nil {
		sleep(ctx, f.lasts-time.Since(began))
		err = heal(ctx)
	}
	if err != nil {
		return fmt.Errorf("fault %s: %w", title, err)
	}
	s.noteStall(f.kind, victim, check.Span{From: began, To: time.Now()})
	return nil
}

func (s *storm) noteStall(k kind, victim *member, span check.Span) {
	var stalled []*member
	switch k {
	case freeze:
		stalled = []*member{victim}
	case freezeAPI:
		stalled = s.members
	case cutAPI, cutAPIReplies:
		// TCP doubles its wait at each loss, so it may send again as long after the cut as that lasted.
		stalled, span.To = []*member{victim}, span.To.Add(span.To.Sub(span.From))
	default:
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range stalled {
		s.stalls = append(s.stalls, check.Stall{Span: span, Member: m.Name})
	}
}

// keepEvidence copies the logs, and porcupine's drawing, and returns an error that says where to.
func keepEvidence(from, to string) error {
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, pattern := range []string{"*.log", "*.audit", "*.html"} {
		paths, _ := filepath.Glob(filepath.Join(from, pattern)) // The patterns are well formed.
		for _, path := range paths {
			data, err := os.ReadFile(path)
			if err == nil {
				err = os.WriteFile(filepath.Join(to, filepath.Base(path)), data, 0o600)
			}
			if err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("the logs are in %s", to)
}
