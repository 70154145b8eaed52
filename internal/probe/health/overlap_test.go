package health

import (
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/probe"
)

// In these, one fault could hide another, or pass for another.

func (w *world) finds(code finding.Code) bool {
	_, j := w.status()
	return slices.ContainsFunc(j.Findings(Site{}), func(f finding.Finding) bool { return f.Code == code })
}

func TestAWarningHidesNoOutage(t *testing.T) {
	slow := func(w *world) { w.delay = func(int, int) time.Duration { return 1100 * time.Millisecond } }
	noTCP := func(w *world) { w.eachServer(func(s *server) { s.noTCP = true }) }
	noUpstream := func(w *world) { w.eachServer(func(s *server) { s.upstream = dns.RcodeServerFailure }) }
	noProxy := func(w *world) { w.proxy = func(int, probe.Transport) int { return -1 } }
	for name, faults := range map[string][2]func(*world){
		"no TCP, and then no upstream": {noTCP, noUpstream},
		"slow, and then no upstream":   {slow, noUpstream},
		"slow, and then no proxy":      {slow, noProxy},
	} {
		simulate(t, 1, 3, 3, nil, func(t *testing.T, w *world) {
			w.run(warmUp)
			w.do(faults[0])
			w.run(30 * time.Second)
			require.False(t, w.finds(finding.DNSFailing), name)
			w.do(faults[1])
			w.run(30 * time.Second)
			assert.True(t, w.finds(finding.DNSFailing), name)
		})
	}
}

func TestAMemberThatCannotSendIsNotGreen(t *testing.T) {
	simulate(t, 1, 3, 3, nil, func(t *testing.T, w *world) {
		w.run(warmUp)
		w.do(func(w *world) {
			w.proxy = func(member int, _ probe.Transport) int { return map[int]int{1: cannotSend}[member] }
		})
		w.run(30 * time.Second)
		assert.True(t, w.finds(finding.DNSUnverified))
	})
}

func TestAMemberOnANodeThatIsNotReadyPagesNobody(t *testing.T) {
	simulate(t, 1, 3, 3, nil, func(t *testing.T, w *world) {
		w.run(warmUp)
		w.do(func(w *world) {
			w.view.NotReady, w.proxy = []string{"1"}, func(member int, _ probe.Transport) int { return map[int]int{1: -1}[member] }
		})
		w.run(30 * time.Second)
		summary, _ := w.status()
		assert.Equal(t, "ok ok ok", summary)
	})
}

func TestOneBrokenPathIsCriticalAllTheTimeAndRemovesNothing(t *testing.T) {
	for _, pods := range []int{3, 6} {
		simulate(t, 1, 3, pods, nil, func(t *testing.T, w *world) {
			w.run(warmUp)
			w.do(func(w *world) { w.cut(func(member, pod int) bool { return member == 1 && pod == 0 }) })
			require.Empty(t, w.run(30*time.Second))
			for range 10 {
				require.Empty(t, w.run(5*time.Second))
				require.True(t, w.finds(finding.DNSFailing), "%d pods", pods)
			}
		})
	}
}

func TestTwoFaultsInARowAreNoOverload(t *testing.T) {
	simulate(t, 1, 3, 5, nil, func(t *testing.T, w *world) {
		w.run(warmUp)
		w.do(func(w *world) { w.marks = true; goStale(w, 0) })
		for len(w.run(100*time.Millisecond)) == 0 {
			continue
		}
		w.run(2 * time.Second)
		w.do(func(w *world) { w.cut(func(_, pod int) bool { return pod == 1 }) })
		w.run(time.Minute)
		_, j := w.status()
		assert.Equal(t, []bool{false, true, true}, []bool{j.Overloaded, j.Pods[0].Quarantined, j.Pods[1].Quarantined})
	})
}

func TestMarkingAPodAgainHidesNoFaultOfTheService(t *testing.T) {
	simulate(t, 1, 3, 3, nil, func(t *testing.T, w *world) {
		w.run(warmUp)
		w.do(func(w *world) {
			w.marks, w.servers[0].upstream = true, dns.RcodeServerFailure
			w.proxy = func(member int, _ probe.Transport) int { return map[int]int{0: 1, 1: -1, 2: 1}[member] }
		})
		w.run(30 * time.Second)
		for range 3 {
			w.do(func(w *world) {
				w.view.Pods = slices.Clone(w.view.Pods)
				w.view.Pods[0].Ready, w.view.Pods[0].Quarantined, w.marks = true, false, false
			})
			w.run(500 * time.Millisecond)
			w.do(func(w *world) { w.marks = true })
			for range 9 {
				w.run(time.Second)
				require.True(t, w.finds(finding.DNSFailing))
			}
		}
	})
}

func resolved() *dns.Msg { return &dns.Msg{Answer: []dns.RR{&dns.A{A: net.IPv4(127, 0, 0, 7)}}} }

func withName(w *world) {
	w.view.Names = []string{"db.corp"}
	w.eachServer(func(s *server) { s.named = resolved })
}

func TestThePodWhoseCacheExpiresFirstIsNoOutlier(t *testing.T) {
	simulate(t, 1, 3, 3, withName, func(t *testing.T, w *world) {
		w.run(warmUp)
		w.do(func(w *world) {
			w.servers[0].named = func() *dns.Msg { return &dns.Msg{MsgHdr: dns.MsgHdr{Rcode: dns.RcodeServerFailure}} }
		})
		assert.Empty(t, w.run(25*time.Second))
		assert.True(t, w.finds(finding.DNSFailing))
	})
}

func TestANameThatHasLostItsAddressFails(t *testing.T) {
	simulate(t, 1, 3, 3, withName, func(t *testing.T, w *world) {
		w.run(warmUp)
		w.do(func(w *world) { w.eachServer(func(s *server) { s.named = func() *dns.Msg { return new(dns.Msg) } }) })
		w.run(30 * time.Second)
		assert.True(t, w.finds(finding.DNSFailing))
	})
}

func TestLostAnswersDoNotPassForStaleness(t *testing.T) {
	q := probe.Question{Verdict: probe.Stale}
	assert.Equal(t, probe.Unreliable, bad(q, probe.Tally{Lost: inARow, Streak: inARow}, false).Verdict)
	assert.Equal(t, probe.Stale, bad(q, probe.Tally{Wrong: inARow, Streak: inARow}, false).Verdict)
}

// Each pod answers all its waiting queries now and then, at times of its own, as under a CPU limit that is far too low.
// Their kubelets take them out of service and put them back, by the default readiness probe.
// About one seed in two hundred lets the others be lucky for long enough, as docs/reference/limits.md says.
func TestNoPodIsAnOutlierWhileAllAreStarved(t *testing.T) {
	t.Parallel()
	for seed := range 2 * *seeds {
		simulate(t, seed, 3, 3, nil, func(t *testing.T, w *world) {
			w.run(warmUp)
			// A pod's times follow from the seed alone. Drawn as the queries come, they would differ in each run.
			wakes, missed := slices.Repeat([]time.Time{time.Now()}, len(w.servers)), make([]int, len(w.servers))
			stalls := make([]*rand.Rand, len(w.servers))
			for pod := range stalls {
				stalls[pod] = rand.New(rand.NewPCG(seed, uint64(2+pod))) // The world has stream 1.
			}
			w.do(func(w *world) {
				w.proxy = func(int, probe.Transport) int { return w.random.IntN(len(w.servers)) }
				w.delay = func(_, pod int) time.Duration {
					const awake = 100 * time.Millisecond
					for time.Since(wakes[pod]) > awake {
						wakes[pod] = wakes[pod].Add(awake + time.Duration(stalls[pod].Int64N(int64(4*time.Second))))
					}
					return max(time.Until(wakes[pod]), time.Millisecond)
				}
			})
			kubelets := func(w *world, elapsed time.Duration) {
				for pod := range missed {
					if elapsed%(10*time.Second) != time.Duration(pod)*time.Second {
						continue
					}
					if missed[pod]++; w.delay(pod, pod) < time.Second {
						missed[pod] = 0
					}
					w.view.Pods = slices.Clone(w.view.Pods)
					w.view.Pods[pod].Ready = missed[pod] < 3
				}
			}
			assert.Empty(t, w.run(2*time.Minute, kubelets), "seed %d", seed)
		})
	}
}

// Soon after a start, only the pods that are asked beside the suspects have answered often enough to measure them against.
func TestSeveralBadPodsAreFoundSoonAfterAStart(t *testing.T) {
	t.Parallel()
	for seed := range 2 * *seeds {
		simulate(t, seed, 3, 12, nil, func(t *testing.T, w *world) {
			w.run(20 * time.Second)
			w.do(func(w *world) {
				w.marks = true
				for _, s := range w.servers[:5] {
					s.broken = dns.RcodeServerFailure
				}
			})
			w.run(20 * time.Second)
			for i, p := range w.view.Pods {
				assert.Equal(t, i >= 5, p.Ready, "seed %d, %s", seed, p.Name)
			}
		})
	}
}
