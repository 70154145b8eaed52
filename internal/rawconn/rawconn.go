// Package rawconn makes small, frequent messages cheap for a process that is otherwise idle.
//
// Go treats every read and write as if it could block. So the first one after a rest wakes the runtime's
// monitor thread, which then polls every 20 µs, and may move the work to another thread. For dqlite's
// heartbeats and the Nodes' statuses, that came to a fifth of a member's work at rest. Go's sockets never
// block, so this package makes the same calls without telling the scheduler. Waiting is still left to Go's poller.
//
// The price is that work which follows a read is not preempted until the next timer, collection or other system call.
package rawconn

import (
	"context"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

type conn struct {
	net.Conn
	socket syscall.RawConn
}

// Wrap returns a connection that behaves as the given TCP or Unix stream does. Anything else is returned as it is.
func Wrap(stream net.Conn) net.Conn {
	if withSocket, ok := stream.(syscall.Conn); ok {
		if socket, err := withSocket.SyscallConn(); err == nil {
			return &conn{stream, socket}
		}
	}
	return stream
}

// Dial wraps the stream that it dials.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	stream, err := new(net.Dialer).DialContext(ctx, network, address)
	return Wrap(stream), err
}

// Listener wraps the streams that it accepts.
type Listener struct{ net.Listener }

// Accept is that of net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	stream, err := l.Listener.Accept()
	return Wrap(stream), err
}

func (c *conn) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	var errno syscall.Errno
	err = c.socket.Read(func(fd uintptr) bool {
		n, errno = transfer(syscall.SYS_READ, fd, p)
		return errno != syscall.EAGAIN
	})
	if err = c.failure("read", err, errno); err == nil && n == 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(p []byte) (n int, err error) {
	var errno syscall.Errno
	err = c.socket.Write(func(fd uintptr) bool {
		for errno = 0; errno == 0 && n < len(p); {
			var sent int
			sent, errno = transfer(syscall.SYS_WRITE, fd, p[n:])
			n += sent
		}
		return errno != syscall.EAGAIN
	})
	return n, c.failure("write", err, errno)
}

func transfer(call, fd uintptr, p []byte) (int, syscall.Errno) {
	for {
		n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)))
		if errno == 0 {
			return int(n), 0
		}
		if errno != syscall.EINTR {
			return 0, errno
		}
	}
}

// failure returns the error that package net would, since net/http and client-go decide by its parts and its words.
func (c *conn) failure(op string, waiting error, errno syscall.Errno) error {
	if cause, ok := waiting.(*net.OpError); ok { //nolint:errorlint // RawConn returns just this type.
		cause.Op = op
		return cause
	}
	if waiting != nil || errno == 0 {
		return waiting
	}
	return &net.OpError{Op: op, Net: c.LocalAddr().Network(), Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, errno)}
}
