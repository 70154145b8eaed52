package harness

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Sandbox owns a temporary folder, a block of loopback addresses and the
// processes started in it.
type Sandbox struct {
	Dir string

	block byte // the N of 127.N.0.0/16
	claim net.Listener

	mu        sync.Mutex
	addresses int
	processes []*Process
	closers   []func()
}

// NewSandbox makes an empty sandbox, which the caller must close.
func NewSandbox() (*Sandbox, error) {
	block, claim, err := claimBlock()
	if err != nil {
		return nil, err
	}
	// The name is short because a socket's whole path must fit in 108 bytes.
	dir, err := os.MkdirTemp("", "dnsfloor-")
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make a sandbox: %w", err), claim.Close())
	}
	return &Sandbox{Dir: dir, block: block, claim: claim}, nil
}

// claimBlock reserves a /16 against every other sandbox on the machine, so that
// servers can listen on fixed ports and none has to race for a free one. The
// claim is an abstract socket, which the kernel releases however we end.
func claimBlock() (byte, net.Listener, error) {
	const first, count = 16, 224
	var err error
	for _, offset := range rand.Perm(count) {
		var claim net.Listener
		if claim, err = net.Listen("unix", fmt.Sprintf("@dnsfloor-sandbox-%d", first+offset)); err == nil {
			return byte(first + offset), claim, nil
		}
	}
	return 0, nil, fmt.Errorf("cannot reserve loopback addresses: %w", err)
}

// NewAddress returns a loopback address that nothing else uses. There are 16,000.
func (s *Sandbox) NewAddress() netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.addresses
	s.addresses++
	return netip.AddrFrom4([4]byte{127, s.block, byte(n / 250), byte(n%250 + 1)})
}

// serviceRange is the quarter of the block after NewAddress's.
func (s *Sandbox) serviceRange() string {
	return fmt.Sprintf("127.%d.64.0/18", s.block)
}

// podsStart begins the second half of the block.
func (s *Sandbox) podsStart() netip.Addr {
	return netip.AddrFrom4([4]byte{127, s.block, 128, 1})
}

// WriteFile saves a private file in the sandbox and returns its path.
func (s *Sandbox) WriteFile(name string, data []byte) (string, error) {
	path := filepath.Join(s.Dir, name)
	return path, os.WriteFile(path, data, 0o600)
}

// environment is all that a child inherits. It leads to no real kubeconfig.
func (s *Sandbox) environment() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + s.Dir,
		"KUBECONFIG=" + filepath.Join(s.Dir, "no-kubeconfig"),
	}
}

// Logs returns the last lines that each program wrote.
func (s *Sandbox) Logs(lines int) string {
	paths, _ := filepath.Glob(filepath.Join(s.Dir, "*.log")) // the pattern is well formed
	var logs strings.Builder
	for _, path := range paths {
		fmt.Fprintf(&logs, "--- %s\n%s", filepath.Base(path), tail(path, lines))
	}
	return logs.String()
}

// Close kills every process, and removes the folder.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, closer := range s.closers {
		closer()
	}
	for _, process := range slices.Backward(s.processes) {
		process.Kill()
	}
	return errors.Join(os.RemoveAll(s.Dir), s.claim.Close())
}

func (s *Sandbox) onClose(closer func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, closer)
}

func tail(path string, count int) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error() + "\n"
	}
	lines := slices.Collect(strings.Lines(string(data)))
	return strings.Join(lines[max(0, len(lines)-count):], "")
}
