package rawconn

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

func pair(t *testing.T, network string) (dialed, accepted net.Conn) {
	t.Helper()
	address := map[string]string{"tcp": "127.0.0.1:0", "unix": filepath.Join(t.TempDir(), "s")}[network]
	listener, err := net.Listen(network, address)
	require.NoError(t, err)
	defer listener.Close()
	dialed, err = Dial(t.Context(), network, listener.Addr().String())
	require.NoError(t, err)
	accepted, err = Listener{listener}.Accept()
	require.NoError(t, err)
	require.IsType(t, &conn{}, dialed)
	require.IsType(t, &conn{}, accepted)
	return dialed, accepted
}

func TestItKeepsTheContractOfAConn(t *testing.T) {
	for _, network := range []string{"tcp", "unix"} {
		t.Run(network, func(t *testing.T) {
			nettest.TestConn(t, func() (a, b net.Conn, stop func(), err error) {
				a, b = pair(t, network)
				return a, b, func() { _, _ = a.Close(), b.Close() }, nil
			})
		})
	}
}

func TestItFailsAsAPlainConnDoes(t *testing.T) {
	read := func(c net.Conn) error {
		_, err := c.Read(make([]byte, 1))
		return err
	}
	write := func(c net.Conn) error {
		_, err := c.Write(make([]byte, 64<<20))
		return err
	}
	reset := func(_, other *net.TCPConn) error { return errors.Join(other.SetLinger(0), other.Close()) }
	expire := func(own, _ *net.TCPConn) error { return own.SetDeadline(time.Now().Add(10 * time.Millisecond)) }
	closeOwn := func(own, _ *net.TCPConn) error { return own.Close() }
	for name, c := range map[string]struct {
		fault func(own, other *net.TCPConn) error
		try   func(net.Conn) error
		want  error
	}{
		"a read at the end":        {func(_, other *net.TCPConn) error { return other.Close() }, read, io.EOF},
		"a read after a reset":     {reset, read, syscall.ECONNRESET},
		"a write after a reset":    {reset, write, syscall.ECONNRESET},
		"a read that is too slow":  {expire, read, os.ErrDeadlineExceeded},
		"a write that is too slow": {expire, write, os.ErrDeadlineExceeded},
		"a read after closing":     {closeOwn, read, net.ErrClosed},
		"a write after closing":    {closeOwn, write, net.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			var messages []string
			for _, wrapped := range []bool{false, true} {
				own, other := pair(t, "tcp")
				t.Cleanup(func() { _, _ = own.Close(), other.Close() })
				plain := own.(*conn).Conn.(*net.TCPConn)
				require.NoError(t, c.fault(plain, other.(*conn).Conn.(*net.TCPConn)))
				if !wrapped {
					own = plain
				}
				err := c.try(own)
				require.ErrorIs(t, err, c.want)
				messages = append(messages, strings.NewReplacer(own.LocalAddr().String(), "own", own.RemoteAddr().String(), "other").Replace(err.Error()))
			}
			assert.Equal(t, messages[0], messages[1])
		})
	}
}
