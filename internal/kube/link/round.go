package link

import (
	"context"
	"errors"
	"slices"
	"time"
)

// round is one search for a healthy server.
type round struct {
	link    *Link
	current *connection
	// rivals are the connections that this round opened.
	rivals []*connection
	// failed are those to ask again, should the round last.
	failed   []*connection
	pending  int
	verdicts chan verdict
	// err is why the current server will not do.
	err error
}

type verdict struct {
	connection *connection
	err        error
}

// choose returns the connection to use from now on, and its health. The current
// one is asked first; once it has failed or is late, the first healthy answer wins.
func (l *Link) choose(ctx context.Context) (chosen *connection, err error) {
	ctx, cancel := context.WithTimeout(ctx, l.pace.silence)
	r := &round{link: l, current: l.connection(), verdicts: make(chan verdict)}
	defer func() {
		cancel()
		r.end(chosen)
	}()

	r.ask(ctx, r.current)
	late := time.NewTicker(l.pace.patience)
	defer late.Stop()
	for r.pending > 0 {
		select {
		case <-late.C:
			r.prolong(ctx)
		case v := <-r.verdicts:
			r.pending--
			if v.err == nil {
				return v.connection, nil
			}
			r.fail(ctx, v)
		}
	}
	if errors.Is(r.err, errNoAnswer) {
		// Its watches would hang, and say nothing, for as long as TCP lets them.
		return l.newConnection(r.current.server), r.err
	}
	return r.current, r.err
}

func (r *round) ask(ctx context.Context, s *connection) {
	r.pending++
	go func() { r.verdicts <- verdict{s, s.check(ctx)} }()
}

// widen asks the other servers, once. With again set, it also opens a new connection to the current one.
func (r *round) widen(ctx context.Context, again bool) {
	for _, server := range r.link.known.servers() {
		asked := slices.ContainsFunc(r.rivals, func(s *connection) bool { return s.server == server })
		if !asked && (again || server != r.current.server) {
			rival := r.link.newConnection(server)
			r.rivals = append(r.rivals, rival)
			r.ask(ctx, rival)
		}
	}
}

func (r *round) fail(ctx context.Context, v verdict) {
	if ctx.Err() != nil {
		if v.connection == r.current && r.err == nil {
			r.err = v.err
		}
		return
	}
	r.failed = append(r.failed, v.connection)
	switch {
	case v.connection == r.current && !errors.Is(r.err, errRefused):
		r.err = v.err
		r.widen(ctx, errors.Is(v.err, errNoAnswer)) // perhaps only the connection broke
	case errors.Is(v.err, errRefused) && r.err != nil:
		r.err = v.err // it says more than that one server is away
	}
}

// prolong keeps a silent server from hiding that the link is down, or that another server is back.
func (r *round) prolong(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	if r.err != nil {
		r.link.settle(r.current, r.err)
	}
	for _, s := range r.failed {
		r.ask(ctx, s)
	}
	r.failed = nil
	r.widen(ctx, false)
}

// end collects the checks that were cut short, and closes the connections that lost.
func (r *round) end(chosen *connection) {
	for ; r.pending > 0; r.pending-- {
		<-r.verdicts
	}
	for _, rival := range r.rivals {
		if rival != chosen {
			rival.close()
		}
	}
}
