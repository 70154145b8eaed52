package health

import (
	"bytes"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

// The pod goes on replying to pings, and has one observer, whose misses alone must tell.
func TestACheckRestsOnNoEarlierAnswer(t *testing.T) {
	for ignored, want := range map[string]Verdict{"kubernetes": Failing, "invalid": Unverified} {
		t.Run(ignored, func(t *testing.T) {
			t.Parallel()
			var struck atomic.Bool
			address := listen(t, func(right []byte) []byte {
				if struck.Load() && bytes.Contains(right, []byte(ignored)) {
					return nil
				}
				return right
			})
			view := View{Self: "a", Members: []observer.Member{{Name: "a"}}, APIServer: apiServerIP, Pods: []Pod{{UID: "0", Address: address}}}
			m := New(Config{View: func() View { return view }, Clock: clock.RealClock{}})
			require.Equal(t, OK, m.Check(t.Context()).Results[0].Verdict)
			struck.Store(true)
			assert.Equal(t, want, m.Check(t.Context()).Results[0].Verdict)
		})
	}
}
