package health

import (
	"testing"
	"time"

	"github.com/miekg/dns"
	"github.com/stretchr/testify/require"
)

// Each mark, and each undoing of one, changes the EndpointSlice and so every serial.
func TestAPodsOwnMarksDoNotPassForAReload(t *testing.T) {
	for name, strike := range map[string]func(*server){
		"no upstream": func(pod *server) { pod.upstream = dns.RcodeServerFailure },
		"failing":     func(pod *server) { pod.address = apiServerIP.Next() },
	} {
		for seed := range uint64(10) {
			s := simulate(seed, 1+int(seed%3), 3)
			s.run(warmUp)
			strike(s.servers[0])
			for elapsed := time.Duration(0); !s.step().Results[0].Outlier; elapsed += tick {
				require.Less(t, elapsed, time.Minute)
			}
			for elapsed := time.Duration(0); elapsed < time.Minute; elapsed += tick {
				if phase := elapsed % (10 * time.Second); phase == 0 || phase == 7*time.Second {
					s.change()
				}
				evictable := s.step().Results[0].Evictable
				require.True(t, evictable || elapsed < 15*time.Second, "%s, seed %d, %s after the first mark", name, seed, elapsed)
			}
		}
	}
}

func TestAReloadIsNotForgottenAmongLaterChanges(t *testing.T) {
	for seed := range uint64(10) {
		s := simulate(seed, 1+int(seed%3), 3)
		s.run(warmUp)
		s.change()
		s.servers[0].upstream = dns.RcodeServerFailure
		require.Zero(t, s.evictableWithin(reloadTime, func(elapsed time.Duration) {
			if elapsed > 15*time.Second {
				s.change()
			}
		}), "seed %d", seed)
	}
}
