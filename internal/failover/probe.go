package failover

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

// headerSize is that of a DNS message. Any reply will do, so no more is read.
const headerSize = 12

// sendProbes sends all probes at once, and fills in what came of them by the deadline.
func sendProbes(ctx context.Context, probes []probe, deadline time.Time) {
	var sending sync.WaitGroup
	defer sending.Wait()
	tryKubelet := func(p *probe, now when) {
		if p.tryKubelet == now {
			sending.Go(func() { p.kubelet = probeKubelet(ctx, p.pod.Kubelet, deadline) })
		}
	}
	late := func(p *probe) { tryKubelet(p, ifLate) }
	alone := func(p *probe) {
		sending.Go(func() { p.dns = probeDNS(ctx, p.pod.address(), deadline, func() { late(p) }) })
	}

	answering := map[netip.AddrPort]*probe{}
	for i := range probes {
		p := &probes[i]
		tryKubelet(p, atOnce)
		if address, err := netip.ParseAddrPort(p.pod.address()); err == nil && p.answering && answering[address] == nil {
			answering[address] = p
		} else {
			alone(p)
		}
	}
	probeTogether(answering, deadline, late, alone)
}

// probeTogether queries pods from one socket, which costs far less than one for each. Such a socket is not
// told of a refusal, and takes it for silence. So it is only for pods that answered their last query.
// It calls alone for those that it cannot send to.
func probeTogether(waiting map[netip.AddrPort]*probe, deadline time.Time, late, alone func(*probe)) {
	if len(waiting) == 0 {
		return
	}
	conn, err := net.ListenUDP("udp", nil)
	if err != nil {
		for _, p := range waiting {
			alone(p)
		}
		return
	}
	defer conn.Close()
	for address, p := range waiting {
		if _, err := conn.WriteToUDPAddrPort([]byte(observer.Ping), address); err != nil {
			delete(waiting, address)
			alone(p)
		}
	}
	err = awaitReplies(conn, deadline, func() error {
		for header := make([]byte, headerSize); len(waiting) > 0; {
			_, from, err := conn.ReadFromUDPAddrPort(header)
			if err != nil {
				return err
			}
			from = netip.AddrPortFrom(from.Addr().Unmap(), from.Port())
			if p := waiting[from]; p != nil {
				p.dns = reply
				delete(waiting, from)
			}
		}
		return nil
	}, func() {
		for _, p := range waiting {
			late(p)
		}
	})
	for _, p := range waiting {
		p.dns = outcomeOf(err)
	}
}

func probeDNS(ctx context.Context, address string, deadline time.Time, late func()) outcome {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return outcomeOf(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(observer.Ping)); err != nil {
		return outcomeOf(err)
	}
	return outcomeOf(awaitReplies(conn, deadline, func() error {
		_, err := conn.Read(make([]byte, headerSize))
		return err
	}, late))
}

// awaitReplies runs read until the deadline, and calls late if half the time goes by before it is done.
func awaitReplies(conn net.Conn, deadline time.Time, read func() error, late func()) error {
	_ = conn.SetReadDeadline(deadline.Add(-time.Until(deadline) / 2)) // On a closed socket, the read reports it.
	if err := read(); !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	late()
	_ = conn.SetReadDeadline(deadline)
	return read()
}

// probeKubelet only connects. The node's kernel answers that however busy the kubelet is.
func probeKubelet(ctx context.Context, address string, deadline time.Time) outcome {
	if address == "" {
		return untried
	}
	conn, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", address)
	if err == nil {
		_ = conn.Close()
	}
	return outcomeOf(err)
}

func outcomeOf(err error) outcome {
	var failure net.Error
	switch {
	case err == nil:
		return reply
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.ECONNRESET):
		return refusal
	case errors.As(err, &failure) && failure.Timeout(),
		errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.EHOSTDOWN), errors.Is(err, syscall.ENETUNREACH):
		return silence
	}
	// Running out of sockets, say, tells nothing about the other end.
	return untried
}
