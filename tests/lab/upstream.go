package lab

import (
	"context"
	"net"

	"github.com/miekg/dns"
)

const (
	outsideZone = "outside.test."
	// outsideIP is the address of every name in outsideZone. Nothing is there.
	outsideIP = "10.99.0.200"
)

// startUpstream runs the server that CoreDNS forwards to. It is on the switch, and lasts as long as the process.
func startUpstream(ctx context.Context) error {
	address := net.JoinHostPort(hubIP, "53")
	udp, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	tcp, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	handler := dns.HandlerFunc(answerUpstream)
	// They end only when their sockets are closed, and nothing closes them.
	go func() { _ = dns.ActivateAndServe(nil, udp, handler) }()
	go func() { _ = dns.ActivateAndServe(tcp, nil, handler) }()
	return nil
}

// CutUpstream makes the upstream server fall silent for everyone.
func (l *Lab) CutUpstream(ctx context.Context) error {
	return runAll(ctx,
		"nft add table inet lab",
		"nft add chain inet lab upstream { type filter hook input priority filter ; }",
		"nft add rule inet lab upstream th dport 53 drop",
	)
}

// ReconnectUpstream undoes CutUpstream.
func (l *Lab) ReconnectUpstream(ctx context.Context) error {
	return runAll(ctx, "nft delete table inet lab")
}

// answerUpstream answers as a recursive resolver would, in a world of the root and one zone.
func answerUpstream(w dns.ResponseWriter, query *dns.Msg) {
	reply, q := new(dns.Msg).SetReply(query), query.Question[0] // The server refuses a query without one.
	reply.RecursionAvailable = true
	header := func(name string, kind uint16) dns.RR_Header {
		return dns.RR_Header{Name: name, Rrtype: kind, Class: dns.ClassINET, Ttl: 300}
	}
	outside := dns.IsSubDomain(outsideZone, q.Name)
	switch {
	case outside && q.Qtype == dns.TypeA:
		reply.Answer = []dns.RR{&dns.A{Hdr: header(q.Name, dns.TypeA), A: net.ParseIP(outsideIP)}}
	case q.Name == "." && q.Qtype == dns.TypeNS:
		reply.Answer = []dns.RR{&dns.NS{Hdr: header(".", dns.TypeNS), Ns: outsideZone}}
	default:
		reply.Ns = []dns.RR{&dns.SOA{Hdr: header(".", dns.TypeSOA), Ns: outsideZone, Mbox: outsideZone, Serial: 1, Minttl: 300}}
		if !outside && q.Name != "." {
			reply.Rcode = dns.RcodeNameError
		}
	}
	_ = w.WriteMsg(reply) // The asker sees a reply that fails as a loss.
}
