package failover

import (
	"context"
	"errors"
	"net"
	"os"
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
		tryKubelet := func() { sending.Go(func() { p.kubelet = probeKubelet(ctx, p.pod.Kubelet, deadline) }) }
		if p.tryKubelet == atOnce {
			tryKubelet()
		}
		sending.Go(func() {
			p.dns = probeDNS(ctx, p.pod.address(), deadline, func() {
				if p.tryKubelet == ifLate {
					tryKubelet()
				}
			})
		})
	}
	sending.Wait()
}

// probeDNS calls late if half the time goes by with no answer.
func probeDNS(ctx context.Context, address string, deadline time.Time, late func()) outcome {
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return outcomeOf(err)
	}
	defer conn.Close()
	if _, err := conn.Write([]byte(observer.Ping)); err != nil {
		return outcomeOf(err)
	}
	read := func(until time.Time) error {
		if err := conn.SetReadDeadline(until); err != nil {
			return err
		}
		var header [12]byte
		_, err := conn.Read(header[:])
		return err
	}
	if err = read(deadline.Add(-time.Until(deadline) / 2)); errors.Is(err, os.ErrDeadlineExceeded) {
		late()
		err = read(deadline)
	}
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
