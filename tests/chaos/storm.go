package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dnsfloor/dnsfloor/internal/notify"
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
	// Only keeps the kinds of fault whose names it matches.
	Only *regexp.Regexp
	// Evidence is the folder in which a failed run leaves its logs.
	Evidence string
}

type storm struct {
	Options
	*rig
	clients clients
	log     *log.Logger
	dealt   int

	found   objections
	removed []key
	gaps    []check.Gap

	mu     sync.Mutex
	struck []kind
	stalls []check.Stall
}

// Storm inflicts the faults while clients work, heals everything, and fails unless every check passes.
func Storm(ctx context.Context, options Options, out io.Writer) (err error) {
	deck := slices.DeleteFunc(fullDeck(), func(k kind) bool { return !options.Only.MatchString(string(k)) })
	if len(deck) == 0 {
		return fmt.Errorf("no kind of fault matches %q", options.Only)
	}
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
	journal, journalErr := os.Create(filepath.Join(sandbox.Dir, "faults.log"))
	answers, err := os.Create(filepath.Join(sandbox.Dir, "answers.log"))
	defer journal.Close()
	defer answers.Close()
	if err = errors.Join(journalErr, err); err != nil {
		return err
	}

	const stamp = log.Ltime | log.Lmicroseconds | log.LUTC
	s := &storm{
		Options: options, log: log.New(io.MultiWriter(out, journal), fmt.Sprintf("[%d] ", options.Seed), stamp),
		clients: clients{seed: options.Seed, answers: log.New(answers, "", stamp), ledger: check.Ledger{}, writes: map[check.Outcome]int{}},
	}
	s.log.Printf("SEED=%d FAULTS=%d MEMBERS=%d", s.Seed, s.Faults, s.Members)
	if s.rig, err = startRig(ctx, sandbox, s.Members); err != nil {
		return err
	}
	for _, m := range s.members {
		if err := m.disk.mount(); err != nil {
			return fmt.Errorf("cannot give %s a disk: %w", m.Name, err)
		}
		defer func() { err = errors.Join(err, m.disk.unmount()) }()
	}
	if err := s.open(ctx, slices.Contains(deck, rollFarBack)); err != nil {
		return err
	}
	if err := s.rage(ctx, newSchedule(s.Seed, s.Members, deck)); err != nil {
		return err
	}
	return s.judge(ctx)
}

// rage runs the schedule. On a slow machine it goes on, to three times the faults, until there is enough to judge.
func (s *storm) rage(ctx context.Context, schedule *schedule) (err error) {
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

	for !s.found.any() && s.dealt < 3*s.Faults && (len(s.struck) < s.Faults || s.exercised() != nil) {
		if !notify.Sleep(ctx, calm) {
			return ctx.Err()
		}
		s.allowShrink(ctx)
		if err := s.round(ctx, schedule.round(s.Faults-len(s.struck)%s.Faults)); err != nil {
			return err
		}
	}
	return nil
}

func (s *storm) round(ctx context.Context, faults []fault) error {
	leader, acting, err := s.duties(ctx)
	if err != nil {
		return errors.Join(s.alive(ctx), err)
	}
	duties := map[aim]*member{theLeader: leader, theActingMember: acting}
	if slices.ContainsFunc(faults, func(f fault) bool { return f.kind == restoreEtcd }) {
		if err := s.backUpEtcd(ctx); err != nil {
			return err
		}
	}

	in := &incident{began: time.Now()}
	group, during := errgroup.WithContext(ctx)
	for _, f := range faults {
		victim := cmp.Or(duties[f.aim], s.members[f.member])
		if f.kind.subject() == theRecord {
			in.victim, in.anchor = victim, s.others(victim)[f.partner]
		}
		s.dealt++
		title := fmt.Sprintf("%3d %s", s.dealt, describe(f, victim, duties))
		group.Go(func() error {
			notify.Sleep(during, f.after)
			if err := s.suffer(during, title, f, victim, in); err != nil {
				return fmt.Errorf("fault %s: %w", title, err)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), s.alive(ctx)); err != nil || in.victim == nil {
		return err
	}
	return s.review(ctx, in)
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

func (s *storm) suffer(ctx context.Context, title string, f fault, victim *member, in *incident) error {
	// Faults of one process take turns, and the wait counts towards their time.
	due := time.Now().Add(f.lasts)
	for _, m := range s.members {
		if f.kind == recoverAlone || m == victim && (f.kind.subject() == aProcess || f.kind.subject() == theRecord) {
			m.turn.Lock()
			defer m.turn.Unlock()
			if err := m.alive(ctx); err != nil {
				return err
			}
		}
	}
	s.log.Printf("%s (%.1f s)", title, max(time.Until(due), shortestFault).Seconds())
	began := time.Now()
	var heal remedy
	var err error
	if f.kind.subject() == theRecord {
		heal, err = s.strike(ctx, f, in)
	} else if heal, err = s.inflict(ctx, f, victim); err == nil && (f.kind == kill || f.kind == stop) {
		err = victim.snapshot(ctx)
	}
	if errors.Is(err, errMissed) {
		s.log.Printf("%s: missed", title)
		return heal(ctx)
	} else if err != nil {
		return err
	}
	notify.Sleep(ctx, max(time.Until(due), shortestFault))
	err = heal(ctx)
	s.noteFault(f.kind, victim, check.Span{From: began, To: time.Now()})
	return err
}

// noteFault counts a fault, and notes whose requests to the API server it may have held up.
func (s *storm) noteFault(k kind, victim *member, span check.Span) {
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
	s.struck = append(s.struck, k)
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
