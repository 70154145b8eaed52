package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/rpc"
)

// dqlite's own traffic crosses the members' port as upgraded HTTP connections.
// Neither its server nor its client gives up on a frozen partner, so these bounds do.
const (
	tunnelTimeout = 500 * time.Millisecond
	// leaderSilence is how long a client waits for any part of an answer before it looks for another leader.
	leaderSilence = 1500 * time.Millisecond
	// clientSilence is how long the leader waits for a client's next statement, and so how long a frozen one can hold the write lock.
	clientSilence = 2 * time.Second
)

const upgraded = "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: dqlite\r\n\r\n"

// serveTunnel connects a member to this one's dqlite node.
func (s *session) serveTunnel(w http.ResponseWriter, r *http.Request) {
	var local net.Conn
	err := s.checkTunnel(callerOf(r), r.URL.Path)
	if err == nil {
		local, err = s.replica.dial(r.Context())
	}
	if err != nil {
		rpc.Fail(w, err)
		return
	}
	defer local.Close()
	remote, _, err := http.NewResponseController(w).Hijack() // Nothing is buffered: the caller waits for the answer.
	if err != nil {
		return
	}
	defer remote.Close()
	if r.URL.Path == routeSQL {
		remote = &impatientConn{Conn: remote, patience: clientSilence}
	} else {
		callerOf(r).reached.Store(s.replica.node.Load())
	}
	if _, err := io.WriteString(remote, upgraded); err == nil {
		splice(callerOf(r).ctx, remote, local) // A tunnel lasts as long as its member.
	}
}

// checkTunnel keeps apart the databases, and the logs, that may not be one and the same.
func (s *session) checkTunnel(p *peer, route string) error {
	switch {
	case p.diverged:
		return errors.New("the records of the two members have diverged")
	case route == routeRaft:
		return s.replica.checkRaft()
	default:
		return nil
	}
}

func (s *session) openTunnel(ctx context.Context, address, route string) (net.Conn, *peer, error) {
	p := s.peerAt(address)
	if p == nil {
		return nil, nil, errNoMemberAt(address)
	}
	if err := s.checkTunnel(p, route); err != nil {
		return nil, nil, err
	}
	conn, err := s.dialTunnel(ctx, p.Member, route)
	return conn, p, err
}

func (s *session) dialTunnel(ctx context.Context, m Member, route string) (net.Conn, error) {
	ctx, cancel := s.bound(ctx, tunnelTimeout)
	defer cancel()
	conn, err := dialTLS(ctx, m.Address, s.tls.Client(m.Key))
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := upgrade(conn, m.Address, route); !keep() || err != nil {
		return nil, errors.Join(err, ctx.Err(), conn.Close())
	}
	return conn, nil
}

func upgrade(conn net.Conn, address, route string) error {
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: dqlite\r\n\r\n", route, address); err != nil {
		return err
	}
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) // Nothing more is buffered: dqlite never speaks first.
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols {
		return fmt.Errorf("%s answered %s", address, response.Status)
	}
	return nil
}

// dialSQL connects dqlite's client to a member's node.
func (s *session) dialSQL(ctx context.Context, address string) (conn net.Conn, err error) {
	switch {
	case address == s.self.Address:
		conn, err = s.replica.dial(ctx)
	case s.replica.alone.Load():
		err = errors.New("this member holds the database alone") // If another does too, its own must be found out.
	default:
		conn, _, err = s.openTunnel(ctx, address, routeSQL)
		// Only the database settles an unproven state, and its leader may have joined since the copy was made.
		if m, listed := s.copy.load().newcomerAt(address); err != nil && listed {
			conn, err = s.dialTunnel(ctx, m, routeSQL)
		}
	}
	if err != nil {
		return nil, err
	}
	return &impatientConn{Conn: conn, patience: leaderSilence}, nil
}

// dialRaft connects this node to another. dqlite needs a plain socket, so it gets one end of a pair.
// It gets one even if the other node is down. After a failed dial it would keep its messages for
// whichever log next comes to that address, and that log's dqlite can abort on them.
func (s *session) dialRaft(_ context.Context, address string) (net.Conn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	carry := func() {
		defer ours.Close()
		if remote, p, err := s.openTunnel(s.ctx, address, routeRaft); err == nil {
			splice(p.ctx, remote, ours) // A tunnel lasts as long as its member.
		} else {
			notify.Sleep(s.ctx, tunnelTimeout) // What dqlite sends meanwhile is lost, and then it dials again.
		}
	}
	if !s.spawn(carry) {
		return nil, errors.Join(errClosed, ours.Close(), theirs.Close())
	}
	return raftSocket{file: theirs}, nil
}

func socketPair() (net.Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	one, other := os.NewFile(uintptr(fds[0]), ""), os.NewFile(uintptr(fds[1]), "")
	defer one.Close()
	conn, err := net.FileConn(one)
	if err != nil {
		return nil, nil, errors.Join(err, other.Close())
	}
	return conn, other, nil
}

// raftSocket is all that go-dqlite uses of a connection. It asks for the file, and never closes a copy.
type raftSocket struct {
	net.Conn
	file *os.File
}

func (s raftSocket) File() (*os.File, error) { return s.file, nil }
func (s raftSocket) Close() error            { return s.file.Close() }

// splice copies both ways until either side or ctx ends, and then closes both.
func splice(ctx context.Context, remote, local net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	var copying sync.WaitGroup
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // dqlite reconnects, whatever the cause.
		cancel()
	}
	copying.Go(func() { pump(remote, local) })
	copying.Go(func() { pump(local, remote) })
	<-ctx.Done()
	_, _ = local.Close(), remote.Close()
	copying.Wait()
}

// impatientConn fails when nothing has crossed it for as long as its patience, or at its deadline.
type impatientConn struct {
	net.Conn
	patience time.Duration
	deadline time.Time
}

func (c *impatientConn) SetDeadline(deadline time.Time) error {
	c.deadline = deadline
	return nil
}

func (c *impatientConn) Read(p []byte) (int, error) {
	c.arm()
	return c.Conn.Read(p)
}

func (c *impatientConn) Write(p []byte) (int, error) {
	c.arm()
	return c.Conn.Write(p)
}

func (c *impatientConn) arm() {
	deadline := time.Now().Add(c.patience)
	if !c.deadline.IsZero() && c.deadline.Before(deadline) {
		deadline = c.deadline
	}
	_ = c.Conn.SetDeadline(deadline) // On a closed connection, the read or write reports it.
}
