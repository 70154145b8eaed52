package health

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

const warmUp = 40 * time.Second

// faults strike pod 0. within is in simulated time, for three members and three pods.
var faults = []struct {
	name    string
	strike  func(*simulation)
	verdict Verdict
	within  time.Duration
}{
	{"frozen", func(s *simulation) { s.cut(timedOut, func(_, pod int) bool { return pod == 0 }) }, Silent, 3 * time.Second},
	{"cut off from other nodes", func(s *simulation) { s.cut(timedOut, func(m, pod int) bool { return pod == 0 && m != 0 }) }, Silent, 3 * time.Second},
	{"its port is closed", func(s *simulation) { s.cut(rejected, func(_, pod int) bool { return pod == 0 }) }, Silent, 11 * time.Second},
	{"errors", func(s *simulation) { s.servers[0].broken = dns.RcodeServerFailure }, Failing, 9 * time.Second},
	{"a wrong address", func(s *simulation) { s.servers[0].address = netip.MustParseAddr("127.0.0.9") }, Failing, 9 * time.Second},
	{"no upstream", func(s *simulation) { s.servers[0].upstream = dns.RcodeServerFailure }, NoUpstream, 14 * time.Second},
	{"lacks a new Service", func(s *simulation) {
		s.view.NewestService, s.servers[0].lacks = "new.default", "new.default"
		s.change(0)
	}, Stale, 9 * time.Second},
}

func TestAnOutlierIsFound(t *testing.T) {
	for _, fault := range faults {
		t.Run(fault.name, func(t *testing.T) {
			for seed := range uint64(20) {
				s := simulate(seed, 3, 3)
				before, _ := s.run(warmUp)
				require.Equal(t, "ok ok ok", verdictsOf(before))
				fault.strike(s)
				after, outliers := s.run(time.Minute)
				require.Equal(t, string(fault.verdict)+" ok ok", verdictsOf(after))
				require.Len(t, outliers, 1)
				require.LessOrEqual(t, outliers["pod0"], fault.within)
				require.True(t, after.Results[0].Evictable)

				s.path, s.servers[0] = simulate(0, 0, 0).path, newServer()
				s.change()
				mended, _ := s.run(10 * time.Second)
				require.Equal(t, "ok ok ok", verdictsOf(mended))
			}
		})
	}
}

func TestOnlyTheStruckPodIsAnOutlierAtAnySize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := simulate(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(2, 5).Draw(t, "members"), rapid.IntRange(3, 8).Draw(t, "pods"))
		s.run(warmUp)
		faults[rapid.IntRange(0, len(faults)-1).Draw(t, "fault")].strike(s)
		_, outliers := s.run(time.Minute)
		require.Len(t, outliers, 1)
		require.Contains(t, outliers, "pod0")
	})
}

func TestAPodIsStaleByItsSerialAlone(t *testing.T) {
	s := simulate(1, 3, 3)
	s.view.NewestService = ""
	s.run(warmUp)
	last, outliers := s.run(time.Minute, func(elapsed time.Duration) {
		if elapsed%(5*time.Second) == 0 {
			s.change(0)
		}
	})
	assert.Equal(t, "stale ok ok", verdictsOf(last))
	assert.Contains(t, outliers, "pod0")
}

// troubles are no reason to remove a pod. Each runs before every tick.
var troubles = []struct {
	name string
	at   func(s *simulation, elapsed time.Duration)
	// verdicts are those at the end, for three members and three pods, where chance leaves them alone.
	verdicts string
}{
	{"a dead upstream", func(s *simulation, _ time.Duration) {
		s.eachServer(func(pod *server) { pod.upstream = dns.RcodeServerFailure })
	}, "no-upstream no-upstream no-upstream"},
	{"an upstream that returns to one pod after another", func(s *simulation, elapsed time.Duration) {
		for i, pod := range s.servers {
			if pod.upstream = dns.RcodeNameError; elapsed < 40*time.Second+time.Duration(i%3)*7*time.Second {
				pod.upstream = dns.RcodeServerFailure
			}
		}
	}, "ok ok ok"},
	{"all pods fail", func(s *simulation, _ time.Duration) {
		s.eachServer(func(pod *server) { pod.broken = dns.RcodeServerFailure })
	}, "failing failing failing"},
	{"all fall silent", func(s *simulation, _ time.Duration) { s.cut(timedOut, func(_, _ int) bool { return true }) }, "silent silent silent"},
	{"a network policy reaches one node after another", func(s *simulation, elapsed time.Duration) {
		s.cut(timedOut, func(m, pod int) bool { return m != pod && elapsed >= time.Duration(min(pod, 2))*time.Second })
	}, "unverified unverified unverified"},
	{"one observer is cut off", func(s *simulation, _ time.Duration) {
		s.cut(timedOut, func(m, pod int) bool { return m == 0 && pod != 0 })
	}, "ok ok ok"},
	{"5 % loss each way", func(s *simulation, _ time.Duration) {
		s.upstreamLoss = 0.01
		s.cut(timedOut, func(_, _ int) bool { return s.random.Float64() < 0.1 })
	}, "ok ok ok"},
	{"all pods overloaded", func(s *simulation, _ time.Duration) {
		s.cut(timedOut, func(_, _ int) bool { return s.random.Float64() < 0.6 })
	}, ""},
	{"a reload reaches the other pods together, long before one", func(s *simulation, elapsed time.Duration) {
		if elapsed == 0 {
			s.change(0)
		}
	}, "ok ok ok"},
	{"a restart that the kubelet is slow to see", func(s *simulation, elapsed time.Duration) {
		s.cut(rejected, func(_, pod int) bool { return pod == 0 && elapsed < 8*time.Second })
	}, "ok ok ok"},
	{"Services come and go, and one pod sees each a tick late", func(s *simulation, elapsed time.Duration) {
		s.view.NewestService = fmt.Sprintf("s%d.default", elapsed/tick)
		s.servers[0].lacks = s.view.NewestService
		s.change()
		s.servers[0].serial--
	}, "ok ok ok"},
	{"one pod is slow to return to an API server", func(s *simulation, _ time.Duration) {
		s.view.Reconnecting, s.servers[0].lacks = true, s.view.NewestService
		s.change(0)
	}, "stale ok ok"},
}

func TestNoPodIsAnOutlierIn(t *testing.T) {
	for _, trouble := range troubles {
		t.Run(trouble.name, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(15) {
				members, pods := 3, 3
				if seed > 0 {
					members, pods = 1+int(seed%5), 2+int(seed%7)
				}
				s := simulate(seed, members, pods)
				s.run(warmUp)
				last, outliers := s.run(2*time.Minute, func(elapsed time.Duration) { trouble.at(s, elapsed) })
				require.Empty(t, outliers, "seed %d, %d members, %d pods", seed, members, pods)
				if seed == 0 && trouble.verdicts != "" {
					assert.Equal(t, trouble.verdicts, verdictsOf(last))
				}
			}
		})
	}
}

func TestFromTheStart(t *testing.T) {
	for name, c := range map[string]struct {
		prepare  func(*simulation)
		verdicts string
	}{
		"no upstream at all":                        {func(s *simulation) { s.eachServer(func(pod *server) { pod.upstream = dns.RcodeServerFailure }) }, "ok ok ok"},
		"one node's resolver refuses made-up names": {func(s *simulation) { s.servers[0].upstream = dns.RcodeRefused }, "ok ok ok"},
		"another domain, with no upstream": {func(s *simulation) {
			s.eachServer(func(pod *server) { pod.domain, pod.upstream = "k8s.example", dns.RcodeServerFailure })
		}, "ok ok ok"},
		"another domain that cannot be found": {func(s *simulation) {
			s.view.APIServer = netip.Addr{}
			s.eachServer(func(pod *server) { pod.domain, pod.upstream = "k8s.example", dns.RcodeServerFailure })
		}, "unverified unverified unverified"},
		"a domain that is given": {func(s *simulation) {
			s.view.APIServer, s.view.Domain = netip.Addr{}, "k8s.example"
			s.eachServer(func(pod *server) { pod.domain = "k8s.example" })
		}, "ok ok ok"},
		"every pod fails":  {func(s *simulation) { s.eachServer(func(pod *server) { pod.broken = dns.RcodeServerFailure }) }, "failing failing failing"},
		"a network policy": {func(s *simulation) { s.cut(timedOut, func(m, pod int) bool { return m != pod }) }, "unverified unverified unverified"},
		"nothing listens":  {func(s *simulation) { s.cut(rejected, func(_, _ int) bool { return true }) }, "unverified unverified unverified"},
		"a frozen pod, with an observer down": {func(s *simulation) {
			s.down[1] = true
			s.cut(timedOut, func(_, pod int) bool { return pod == 0 })
		}, "silent ok ok"},
	} {
		t.Run(name, func(t *testing.T) {
			s := simulate(1, 3, 3)
			c.prepare(s)
			last, outliers := s.run(time.Minute)
			assert.Equal(t, c.verdicts, verdictsOf(last))
			assert.Empty(t, outliers)
		})
	}
}

// Whatever happens, the outliers are bad, and at least as many pods stay in service that are ok.
func TestOutliersLeaveEnoughGoodPods(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pods := rapid.IntRange(1, 7).Draw(t, "pods")
		s := simulate(rapid.Uint64().Draw(t, "seed"), rapid.IntRange(1, 5).Draw(t, "members"), pods)
		for range 4 {
			pod, lost := s.servers[rapid.IntRange(0, pods-1).Draw(t, "pod")], rapid.Uint64().Draw(t, "lost")&rapid.Uint64().Draw(t, "and")
			pod.upstream = rapid.SampledFrom([]int{dns.RcodeNameError, dns.RcodeServerFailure}).Draw(t, "upstream")
			pod.broken = rapid.SampledFrom([]int{0, 0, dns.RcodeRefused}).Draw(t, "broken")
			s.cut(timedOut, func(m, pod int) bool { return lost>>(m*8+pod)&1 == 1 })
			for range 50 {
				outliers, good := 0, 0
				for i, r := range s.step().Results {
					if s.view.Pods[i].Quarantined = r.Outlier; r.Outlier {
						require.True(t, r.Verdict.Bad())
						outliers++
					} else if r.Verdict == OK && !r.Quarantined {
						good++
					}
				}
				require.LessOrEqual(t, outliers, good)
			}
		}
	})
}

func TestTheBudget(t *testing.T) {
	const seconds = 100
	for _, pods := range []int{1, 3, 6, 7, 40} {
		for members := 1; members <= 5; members++ {
			for _, struck := range []bool{false, true} {
				s := simulate(1, members, pods)
				s.run(warmUp)
				if struck {
					s.servers[0].broken = dns.RcodeServerFailure
					s.run(warmUp)
				}
				for _, asked := range s.asked {
					clear(asked)
				}
				for range seconds * time.Second / tick {
					clear(s.sent)
					s.step()
					for _, sent := range s.sent {
						require.LessOrEqual(t, sent, perTick)
					}
				}
				for _, asked := range s.asked {
					// Each observer may have one probe at either end of the time.
					assert.LessOrEqual(t, asked[cluster]+asked[outside]+asked[freshness], seconds+members, "%d pods, %d members", pods, members)
					assert.LessOrEqual(t, asked[outside], seconds/5+members)
					assert.Positive(t, asked[outside])
				}
			}
		}
	}
}

func TestAReportMovesToAnotherClock(t *testing.T) {
	at := func(base instant) report {
		s := func() series {
			return series{Good: base + 1, Failed: base + 2, Errors: []instant{base + 2}}
		}
		return report{Now: base + 9, Pods: map[types.UID]observation{
			"a": {Heard: base + 3, Missed: base + 4, Cluster: s(), Outside: s(), Newest: s(), Serials: []reading{{7, base + 5, base + 6}}, BeforeFault: reading{6, base + 7, base + 8}},
			"b": {},
		}}
	}
	r := at(1000)
	r.moveTo(5009)
	assert.Equal(t, at(5000), r)
}
