package health

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"pgregory.net/rapid"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

// listen serves on loopback whatever respond makes of a right reply. It sends nothing for nil.
func listen(t testing.TB, respond func(right []byte) []byte) string {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		packet, pod := make([]byte, maxReply), newServer()
		for {
			size, from, err := conn.ReadFrom(packet)
			var query dns.Msg
			if err != nil || query.Unpack(packet[:size]) != nil {
				return
			}
			right, _ := pod.answer(&query).Pack()
			if reply := respond(right); reply != nil {
				_, _ = conn.WriteTo(reply, from)
			}
		}
	}()
	return conn.LocalAddr().String()
}

func asIs(right []byte) []byte { return right }

func TestABadReplyIsAFailure(t *testing.T) {
	for want, respond := range map[string]func([]byte) []byte{
		"":                            asIs,
		"a malformed reply":           func(right []byte) []byte { return right[:len(right)-2] },
		"an oversized reply":          func(right []byte) []byte { return append(right, make([]byte, 60_000)...) },
		"a reply to another question": func(right []byte) []byte { right[0]++; return right },
		"127.11.0.2, not 127.11.0.1":  func(right []byte) []byte { right[len(right)-1]++; return right },
		"error 15":                    func(right []byte) []byte { right[3] |= 15; return right },
	} {
		r := exchange(t.Context(), listen(t, respond), clusterQuestion(usualDomain, apiServerIP))
		assert.Equal(t, want, r.wrongAbout(apiServerIP))
	}
}

func TestAnyDamageToAReplyLeavesAVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := simulate(1, 1, 1)
		s.step()
		p := s.probers[0]
		for _, k := range []kind{cluster, outside, freshness, reverse} {
			sent := p.probe(p.targets[0], k, s.now)
			if k == reverse {
				sent.question = reverseQuestion(apiServerIP)
			}
			query, _, _ := sent.pack()
			packet, _ := s.servers[0].answer(query).Pack()
			packet[rapid.IntRange(0, len(packet)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
			r := reply{outcome: replied}
			r.message, r.flaw = parse(query, packet[:rapid.IntRange(0, len(packet)).Draw(t, "size")])
			p.record(sent, r)
		}
		require.Contains(t, Verdicts(), s.step().Results[0].Verdict)
	})
}

func run(t testing.TB, monitors ...*Monitor) {
	t.Helper()
	ctx, stop := context.WithCancel(context.Background()) // A benchmark's context ends with its first round.
	var running sync.WaitGroup
	for _, m := range monitors {
		running.Go(func() { m.Run(ctx) })
	}
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// Member c has an older release, which lacks the routes.
func TestTheActingMemberHearsOfAnOutlierThoughAPeerIsOlder(t *testing.T) {
	var frozen atomic.Bool
	view := View{Acting: "b", APIServer: apiServerIP}
	for i := range 4 {
		view.Pods = append(view.Pods, Pod{UID: types.UID(fmt.Sprint(i)), Node: fmt.Sprint(i), Address: listen(t, func(right []byte) []byte {
			if i == 0 && frozen.Load() {
				return nil
			}
			return right
		})})
	}
	older := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(older.Close)
	view.Members = []observer.Member{{Name: "c", Address: strings.TrimPrefix(older.URL, "https://")}}
	var monitors []*Monitor
	for _, name := range []string{"a", "b"} {
		m := New(Config{Clock: clock.RealClock{}, Peers: older.Client, View: func() View {
			own := view
			own.Self = name
			return own
		}})
		server := httptest.NewTLSServer(m.Handler())
		t.Cleanup(server.Close)
		monitors = append(monitors, m)
		view.Members = append(view.Members, observer.Member{Name: name, Address: strings.TrimPrefix(server.URL, "https://")})
	}
	run(t, monitors...)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		j := monitors[0].Check(t.Context())
		assert.Equal(c, "ok ok ok ok", verdictsOf(j))
		assert.Equal(c, []string{"a", "b"}, j.Observers)
	}, time.Minute, tick)

	frozen.Store(true)
	require.Eventually(t, func() bool {
		results := monitors[1].Current().Results
		return len(results) > 0 && results[0].Outlier
	}, 2*time.Minute, tick/10)
	assert.Empty(t, monitors[0].Current().Results, "only the acting member judges")
}

func TestFindingsNameTheCause(t *testing.T) {
	results := func(verdicts ...Verdict) (j Judgement) {
		for i, verdict := range verdicts {
			j.Results = append(j.Results, Result{Pod: Pod{Name: "p", UID: types.UID(fmt.Sprint(i)), Node: fmt.Sprint("n", i%3)}, Verdict: verdict})
		}
		return j
	}
	for _, c := range []struct {
		judgement Judgement
		faulty    []string
		remedy    string
	}{
		{results(Stale, OK, OK), nil, "delete pod p"},
		{results(NoUpstream, OK, OK, OK), nil, "delete pod p"},
		{results(NoUpstream, OK, OK), []string{"n0"}, "cordon n0"},
		{results(NoUpstream, OK, OK, NoUpstream), nil, "cordon n0"},
		{results(Silent, OK, OK), nil, "delete pod p"},
		{results(NoUpstream, NoUpstream, NoUpstream), nil, "the upstream is at fault"},
		{results(Failing, Failing, OK), nil, "the Corefile"},
	} {
		findings := c.judgement.Findings("kube-system", c.faulty)
		require.Len(t, findings, 1)
		assert.Contains(t, findings[0].Remedy, c.remedy)
	}
}

// BenchmarkRest reports the share of a core that an observer of 313 pods uses. The server's work is included.
func BenchmarkRest(b *testing.B) {
	view, address := View{Self: "a", Members: []observer.Member{{Name: "a"}}, APIServer: apiServerIP}, listen(b, asIs)
	for i := range 313 {
		view.Pods = append(view.Pods, Pod{UID: types.UID(fmt.Sprint(i)), Node: fmt.Sprint(i), Address: address})
	}
	m := New(Config{View: func() View { return view }, Clock: clock.RealClock{}})
	m.Check(b.Context()) // Otherwise the first minute would go on first probes.
	run(b, m)
	time.Sleep(time.Second)
	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		time.Sleep(30 * time.Second)
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
}
