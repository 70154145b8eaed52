package cluster

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"sync"
)

// maxUnauthenticated bounds the connections that have yet to show a member's key or a join token.
const maxUnauthenticated = 128

// unauthenticated holds those connections, oldest first. Refusing new ones at the bound would let
// idle connections keep members out, so the oldest from the address that has most makes way.
type unauthenticated struct {
	mu    sync.Mutex
	conns []net.Conn
}

type authenticatedKey struct{}

// markAuthenticated takes the request's connection out of the bound.
func markAuthenticated(r *http.Request) {
	if release, ok := r.Context().Value(authenticatedKey{}).(func()); ok {
		release()
	}
}

// add is the server's ConnContext.
func (s *unauthenticated) add(ctx context.Context, conn net.Conn) context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conns = append(s.conns, conn); len(s.conns) > maxUnauthenticated {
		counts, most := map[netip.Addr]int{}, 0
		for _, c := range s.conns {
			counts[sourceOf(c)]++
			most = max(most, counts[sourceOf(c)])
		}
		at := slices.IndexFunc(s.conns, func(c net.Conn) bool { return counts[sourceOf(c)] == most })
		hangUp(s.conns[at])
		s.conns = slices.Delete(s.conns, at, at+1)
	}
	return context.WithValue(ctx, authenticatedKey{}, sync.OnceFunc(func() { s.release(conn) }))
}

// track is the server's ConnState.
func (s *unauthenticated) track(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.release(conn)
	}
}

func (s *unauthenticated) release(conn net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns = slices.DeleteFunc(s.conns, func(c net.Conn) bool { return c == conn })
}

func sourceOf(conn net.Conn) netip.Addr {
	address, _ := conn.RemoteAddr().(*net.TCPAddr)
	return address.AddrPort().Addr()
}

// hangUp closes a connection without TLS's close_notify, which could wait on the other side.
func hangUp(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}
