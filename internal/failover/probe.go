package failover

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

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
	if _, err := conn.Write([]byte(observer.Ping)); err != nil {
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
