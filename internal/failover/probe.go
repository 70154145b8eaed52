package failover

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// query asks for "localhost." in EDNS version 1. No such version exists, so a
// server must answer BADVERS by itself (RFC 6891, 6.1.3). CoreDNS does so before
// any plugin runs: the query is not forwarded, cached, logged or counted.
const query = "\xdf\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x01" + // header: one question, one additional record
	"\x09localhost\x00\x00\x01\x00\x01" + // type A, class IN
	"\x00\x00\x29\x02\x00\x00\x01\x00\x00\x00\x00" // OPT: 512 bytes, version 1

// sendProbes sends all probes at once, and fills in what came of them by the deadline.
func sendProbes(ctx context.Context, probes []probe, deadline time.Time) {
	var sending sync.WaitGroup
	for i := range probes {
		p := &probes[i]
		sending.Go(func() { p.dns = probeDNS(ctx, p.pod.address(), deadline) })
		if p.tryKubelet {
			sending.Go(func() { p.kubelet = probeKubelet(ctx, p.pod.Kubelet, deadline) })
		}
	}
	sending.Wait()
}

func probeDNS(ctx context.Context, address string, deadline time.Time) outcome {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return outcomeOf(err)
	}
	defer conn.Close()
	if err := conn.SetDeadline(deadline); err != nil {
		return untried
	}
	if _, err := conn.Write([]byte(query)); err != nil {
		return outcomeOf(err)
	}
	var header [12]byte
	_, err = conn.Read(header[:])
	return outcomeOf(err)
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
