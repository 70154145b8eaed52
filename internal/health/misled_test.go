package health

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

func TestAnACLThatAdmitsOnlyAPodsOwnNodeMakesNoOutlier(t *testing.T) {
	s := simulate(1, 1, 2)
	s.run(warmUp)
	s.servers[1].broken = dns.RcodeRefused // The one member is on the Node of pod 0.
	_, outliers := s.run(time.Minute)
	assert.Empty(t, outliers)
}

func TestOneMemberStillFindsAFailingPod(t *testing.T) {
	for pods, code := range map[int]int{2: dns.RcodeServerFailure, 3: dns.RcodeRefused} {
		s := simulate(1, 1, pods)
		s.run(warmUp)
		s.servers[1].broken = code
		_, outliers := s.run(9 * time.Second)
		assert.Contains(t, outliers, "pod1", "%d pods", pods)
	}
}

func TestAPodThatHasOnlyRefusedProvesNoUpstream(t *testing.T) {
	s := simulate(1, 3, 2)
	s.run(warmUp)
	s.eachServer(func(pod *server) { pod.upstream = dns.RcodeRefused })
	s.run(time.Minute)
	s.view.Pods[1].UID = types.UID("new")
	_, outliers := s.run(time.Minute)
	assert.Empty(t, outliers)
}

func TestAnExpiredAnswerFromACacheMakesNoPodStale(t *testing.T) {
	s := simulate(1, 3, 3)
	s.run(warmUp)
	s.servers[0].expired = s.servers[0].serial
	last, outliers := s.run(time.Minute, func(elapsed time.Duration) {
		if elapsed%(5*time.Second) == 0 {
			s.change()
		}
	})
	assert.Equal(t, "ok ok ok", verdictsOf(last))
	assert.Empty(t, outliers)
}

func TestAPodThatCannotBeAskedIsNotOK(t *testing.T) {
	s := simulate(1, 3, 3)
	s.run(warmUp)
	s.cut(unsent, func(_, _ int) bool { return true })
	last, _ := s.run(5 * time.Second)
	assert.Equal(t, "unverified unverified unverified", verdictsOf(last))

	s.cut(unsent, func(_, _ int) bool { return false })
	last, _ = s.run(time.Second)
	assert.Equal(t, "ok ok ok", verdictsOf(last))
}

func TestAPodThatHasNeverDoneWhatItNowFailsAtIsOnlyReported(t *testing.T) {
	for name, c := range map[string]struct {
		arrange  func(*simulation)
		verdicts string
	}{
		"a firewall keeps the members from its Node": {
			func(s *simulation) { s.cut(timedOut, func(_, pod int) bool { return pod == 3 }) }, "ok ok ok silent",
		},
		"its Node's resolver fails on the probe's name": {
			func(s *simulation) { s.servers[3].upstream = dns.RcodeServerFailure }, "ok ok ok no-upstream",
		},
	} {
		s := simulate(1, 3, 4)
		c.arrange(s)
		last, outliers := s.run(5 * time.Minute)
		assert.Equal(t, c.verdicts, verdictsOf(last), name)
		assert.Empty(t, outliers, name)
	}
}

func TestThePodThatReloadsFirstWaitsForTheOthers(t *testing.T) {
	s := simulate(1, 3, 3)
	s.run(warmUp)
	s.servers[0].serial, s.servers[0].upstream = s.servers[0].serial+600, dns.RcodeServerFailure
	_, outliers := s.run(100 * time.Second)
	assert.Empty(t, outliers)
	_, outliers = s.run(time.Minute)
	assert.Contains(t, outliers, "pod0", "when the others have not followed")
}
