package marking

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestSend(t *testing.T) {
	type answer struct {
		after time.Duration
		err   error
	}
	var (
		hangs    = answer{after: time.Hour}
		broken   = errors.New("the connection was closed")
		conflict = apierrors.NewConflict(schema.GroupResource{}, "", broken)
		busy     = apierrors.NewTooManyRequests("", 1)
	)
	for name, c := range map[string]struct {
		// The last answer repeats.
		answers []answer
		copies  int
		takes   time.Duration
		err     error
	}{
		"an answer at once":              {[]answer{{}}, 1, 0, nil},
		"a write that etcd dropped":      {[]answer{hangs, hangs, {}}, 3, 2 * resendAfter, nil},
		"a slow server":                  {[]answer{{after: 5 * time.Second}}, maxCopies, 5 * time.Second, nil},
		"a move to another server":       {[]answer{{err: broken}, {}}, 2, retryAfter, nil},
		"no server":                      {[]answer{{err: broken}}, maxCopies, (maxCopies - 1) * retryAfter, broken},
		"a server that asks for peace":   {[]answer{{err: busy}}, 1, 0, busy},
		"a conflict while a copy hangs":  {[]answer{hangs, {err: conflict}}, 2, resendAfter + retryAfter, conflict},
		"a conflict with the first copy": {[]answer{{after: resendAfter + time.Millisecond}, {err: conflict}}, 2, resendAfter + time.Millisecond, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var copies atomic.Int32
				began := time.Now()
				_, err := send(t.Context(), true, func(ctx context.Context) (struct{}, error) {
					a := c.answers[min(int(copies.Add(1)), len(c.answers))-1]
					select {
					case <-ctx.Done():
					case <-time.After(a.after):
					}
					return struct{}{}, a.err
				})
				assert.Equal(t, c.err, err)
				assert.EqualValues(t, c.copies, copies.Load())
				assert.Equal(t, c.takes, time.Since(began))
			})
		})
	}
}
