package cli

import (
	"encoding/json"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dnsfloor/dnsfloor/internal/probe"
	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	podsResolvConf = "search shop.svc.k8s.test svc.k8s.test k8s.test\nnameserver 127.0.0.1\noptions ndots:5\n"
	noReply        = -1
)

// spoiler returns the code that a query gets in place of its right answer, or 0.
type spoiler func(name string, tcp bool) int

// localRig has no daemon. Its resolv.conf leads to a server on loopback that knows two Services.
func localRig(t *testing.T, text string, spoil spoiler) *rig {
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply, name := new(dns.Msg).SetReply(query), query.Question[0].Name
		switch reply.Rcode = spoil(name, w.LocalAddr().Network() == "tcp"); {
		case reply.Rcode == noReply:
			return
		case reply.Rcode != 0:
		case name == "kubernetes.default.svc.k8s.test.", name == "db.shop.svc.k8s.test.":
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 1, 1, 1)}}
		default:
			reply.Rcode = dns.RcodeNameError
		}
		_ = w.WriteMsg(reply)
	})
	tcp, udp := listenOnBoth(t)
	for _, server := range []*dns.Server{{Listener: tcp, Handler: handler}, {PacketConn: udp, Handler: handler}} {
		go func() { _ = server.ActivateAndServe() }() // It ends with its socket.
	}
	r := newRig(t)
	r.tune = func(a *app) {
		a.resolvConf = func(string) (*dns.ClientConfig, error) {
			config, err := dns.ClientConfigFromReader(strings.NewReader(text))
			_, config.Port, _ = net.SplitHostPort(tcp.Addr().String())
			return config, err
		}
	}
	return r
}

// listenOnBoth tries again where another program has the UDP port of the same number.
func listenOnBoth(t *testing.T) (net.Listener, net.PacketConn) {
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { _ = tcp.Close() })
		if udp, err := net.ListenPacket("udp", tcp.Addr().String()); err == nil {
			t.Cleanup(func() { _ = udp.Close() })
			return tcp, udp
		}
	}
}

func well(string, bool) int { return 0 }

func spoiling(code int, when func(name string, tcp bool) bool) spoiler {
	return func(name string, tcp bool) int { return map[bool]int{true: code}[when(name, tcp)] }
}

func TestALocalCheckJudgesWhatThisClientGets(t *testing.T) {
	always := func(string, bool) bool { return true }
	everyNth := func(n int32) func(string, bool) bool {
		var queries atomic.Int32
		return func(string, bool) bool { return queries.Add(1)%n == 0 }
	}
	for name, c := range map[string]struct {
		text    string
		spoil   spoiler
		verdict string
		code    int
	}{
		"all is well":          {podsResolvConf, well, "ok", exitOK},
		"CRLF and comments":    {"# made by hand\r\n\r\n" + strings.ReplaceAll(podsResolvConf, "\n", "\r\n"), well, "ok", exitOK},
		"a node's own file":    {"nameserver 127.0.0.1\nsearch .\n", well, "ok", exitOK},
		"a stray failure":      {podsResolvConf, spoiling(dns.RcodeServerFailure, everyNth(40)), "ok", exitOK},
		"a wrong domain":       {"search svc.other.test\nnameserver 127.0.0.1\n", well, "failing", exitAtRisk},
		"a network policy":     {podsResolvConf, spoiling(noReply, always), "silent", exitAtRisk},
		"one bad pod of three": {podsResolvConf, spoiling(dns.RcodeServerFailure, everyNth(3)), "unreliable", exitAtRisk},
		"no TCP":               {podsResolvConf, spoiling(dns.RcodeRefused, func(_ string, tcp bool) bool { return tcp }), "no-tcp", exitOK},
		"no upstream": {podsResolvConf, spoiling(dns.RcodeServerFailure, func(name string, _ bool) bool {
			return !strings.HasSuffix(name, ".k8s.test.")
		}), "no-upstream", exitAtRisk},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := localRig(t, c.text, c.spoil).run("check", "--local", "--format", "json")
			var check probe.LocalCheck
			require.NoError(t, json.Unmarshal([]byte(got.stdout), &check), got.stderr)
			require.Len(t, check.Servers, 1)
			assert.Equal(t, probe.Verdict(c.verdict), check.Servers[0].Verdict)
			assert.Equal(t, c.verdict == "ok", len(check.Findings) == 0)
			assert.Equal(t, c.code, got.code)
		})
	}
}

func TestALocalCheckSearchesAsItsFileSays(t *testing.T) {
	r := localRig(t, podsResolvConf, well)
	assert.Regexp(t, `db +127\.1\.1\.1`, r.run("check", "--local", "db").ok().stdout)
	missing := r.run("check", "--local", "web")
	assert.Equal(t, exitAtRisk, missing.code)
	assert.Regexp(t, `web +NXDOMAIN`, missing.stdout)
}

func TestALocalCheckNeedsAServer(t *testing.T) {
	localRig(t, "nameserver dns.test\n", well).run("check", "--local").fails(exitFailure, "nameserver")
}
