package failover

import (
	"context"
	"log/slog"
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

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

func TestQueryIsOneThatNoServerPassesOn(t *testing.T) {
	var message dns.Msg
	require.NoError(t, message.Unpack([]byte(observer.Ping)))
	assert.Equal(t, []dns.Question{{Name: "localhost.", Qtype: dns.TypeA, Qclass: dns.ClassINET}}, message.Question)
	assert.EqualValues(t, 1, message.IsEdns0().Version())
	assert.False(t, message.RecursionDesired)
}

func listenUDP(t testing.TB) net.PacketConn {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// echo answers every query, and returns its port and how many it has had.
func echo(t testing.TB) (int, *atomic.Int64) {
	t.Helper()
	conn, count := listenUDP(t), new(atomic.Int64)
	go func() {
		packet := make([]byte, 512)
		for {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			count.Add(1)
			_, _ = conn.WriteTo(packet[:n], from)
		}
	}()
	return conn.LocalAddr().(*net.UDPAddr).Port, count
}

func listenTCP(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestProbes(t *testing.T) {
	ctx, patient := t.Context(), time.Now().Add(time.Minute)
	port, _ := echo(t)
	assert.Equal(t, reply, probeDNS(ctx, Pod{IP: "127.0.0.1", Port: port}.address(), patient, func() {}))

	mute := listenUDP(t)
	assert.Equal(t, silence, probeDNS(ctx, mute.LocalAddr().String(), time.Now().Add(50*time.Millisecond), func() {}))
	require.NoError(t, mute.Close())
	assert.Equal(t, refusal, probeDNS(ctx, mute.LocalAddr().String(), patient, func() {}))

	kubelet := listenTCP(t)
	assert.Equal(t, reply, probeKubelet(ctx, kubelet.Addr().String(), patient), "one that is too busy to accept is alive")
	require.NoError(t, kubelet.Close())
	assert.Equal(t, refusal, probeKubelet(ctx, kubelet.Addr().String(), patient))

	assert.Equal(t, untried, probeKubelet(ctx, "", patient))
	assert.Equal(t, untried, outcomeOf(syscall.EMFILE))
	assert.Equal(t, silence, outcomeOf(syscall.EHOSTUNREACH))
}

func TestALatePodHasItsKubeletTriedInTheSameRound(t *testing.T) {
	for _, answered := range []bool{false, true} {
		kubelet := listenTCP(t).Addr().String()
		answering, _ := echo(t)
		mute := func() int { return listenUDP(t).LocalAddr().(*net.UDPAddr).Port }
		probes := []probe{
			{pod: Pod{IP: "127.0.0.1", Port: mute(), Kubelet: kubelet}, answering: answered, tryKubelet: ifLate},
			{pod: Pod{IP: "127.0.0.1", Port: mute(), Kubelet: kubelet}, answering: answered, tryKubelet: notNow},
			{pod: Pod{IP: "127.0.0.1", Port: answering, Kubelet: kubelet}, answering: answered, tryKubelet: ifLate},
		}
		sendProbes(t.Context(), probes, time.Now().Add(4*time.Second))
		assert.Equal(t, []outcome{silence, silence, reply}, []outcome{probes[0].dns, probes[1].dns, probes[2].dns})
		assert.Equal(t, []outcome{reply, untried, untried}, []outcome{probes[0].kubelet, probes[1].kubelet, probes[2].kubelet})
	}
}

func TestPodsThatShareASocketEachHaveTheirOwnOutcome(t *testing.T) {
	port, _ := echo(t)
	gone := listenUDP(t)
	require.NoError(t, gone.Close())
	var ts targets
	ts.follow([]Pod{
		{UID: "answers", IP: "127.0.0.1", Port: port},
		{UID: "has the same address", IP: "127.0.0.1", Port: port},
		{UID: "refuses", IP: "127.0.0.1", Port: gone.LocalAddr().(*net.UDPAddr).Port},
	})
	for _, target := range ts.order {
		target.last = reply
	}
	for _, refusing := range []outcome{silence, refusal} {
		probes := ts.nextProbes(time.Now())
		sendProbes(t.Context(), probes, time.Now().Add(4*time.Second))
		ts.record(probes, time.Now())
		assert.Equal(t, []outcome{reply, reply, refusing}, []outcome{ts.byUID["answers"].last, ts.byUID["has the same address"].last, ts.byUID["refuses"].last})
	}
}

// The watchers have no Kubernetes client, so a request at rest would panic.
func TestMembersArmTogetherAndRestWhenOff(t *testing.T) {
	port, queries := echo(t)
	pods, kubelet := manyPods(2), listenTCP(t).Addr().String()
	for i := range pods {
		pods[i].IP, pods[i].Port, pods[i].Kubelet = "127.0.0.1", port, kubelet
	}
	var on atomic.Bool
	var views atomic.Int64
	var members []Member
	var watchers []*Watcher
	var servers []*httptest.Server
	for i, name := range []string{"a", "b"} {
		w := New(Config{
			View: func() View {
				views.Add(1)
				if !on.Load() {
					return View{Off: "paused", Pods: pods, Self: name, Members: members}
				}
				return View{Pods: pods, Self: name, Members: members}
			},
			Peers: func() *http.Client { return servers[i].Client() },
			Log:   slog.New(slog.DiscardHandler),
		})
		server := httptest.NewTLSServer(w.Handler())
		t.Cleanup(server.Close)
		watchers, servers = append(watchers, w), append(servers, server)
		members = append(members, Member{Name: name, Address: strings.TrimPrefix(server.URL, "https://")})
	}
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, w := range watchers {
		running.Go(func() { w.Run(ctx) })
	}
	awaitState := func(wantArmed bool, wantReason string) {
		t.Helper()
		require.EventuallyWithT(t, func(t *assert.CollectT) {
			armed, reason := watchers[0].State(ctx)
			assert.Equal(t, wantArmed, armed)
			assert.Equal(t, wantReason, reason)
		}, time.Minute, 50*time.Millisecond)
	}

	require.Eventually(t, func() bool { return views.Load() >= 4 }, time.Minute, 50*time.Millisecond)
	awaitState(false, "paused")
	assert.Zero(t, queries.Load())

	on.Store(true)
	awaitState(true, "")

	servers[1].Close()
	awaitState(false, "the loss of 0 would be left to Kubernetes: too few observers are left without b")
}

// BenchmarkRest reports the share of a core that an observer of 313 pods uses. The server's work is included.
func BenchmarkRest(b *testing.B) {
	port, _ := echo(b)
	view, kubelet := View{Pods: manyPods(313), Self: "a", Members: []Member{{Name: "a"}}}, listenTCP(b).Addr().String()
	for i := range view.Pods {
		view.Pods[i].IP, view.Pods[i].Port, view.Pods[i].Kubelet = "127.0.0.1", port, kubelet
	}
	w := New(Config{View: func() View { return view }, Log: slog.New(slog.DiscardHandler)})
	var running sync.WaitGroup
	running.Go(func() { w.Run(b.Context()) })
	b.Cleanup(running.Wait)
	time.Sleep(time.Duration(len(view.Pods)/routineProbes+1) * round) // The first lap tries every kubelet.

	used := func() time.Duration {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	for b.Loop() {
		time.Sleep(20 * time.Second) // This is the length of the measurement.
	}
	b.ReportMetric(100*float64(used()-before)/float64(b.Elapsed()), "%core")
}
