package marking

import (
	"context"
	"errors"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// resendAfter is how long a request may hang before it is sent again.
	resendAfter = 250 * time.Millisecond
	// retryAfter follows a failure that another try may not meet, such as the link's move to another server.
	retryAfter = 25 * time.Millisecond
	// maxCopies bounds the load on an API server that is merely slow. They span the 2 s that etcd may take to elect.
	maxCopies = 8
)

// send makes a request. An urgent one is sent again while it hangs, since etcd drops what it had passed to a
// leader that is dead, and says so only after 7 s. Earlier copies are left to run, so a slow server still gets
// its answer in. Every request is a read or names a version, so at most one copy takes effect.
func send[T any](ctx context.Context, urgent bool, request func(context.Context) (T, error)) (T, error) {
	if !urgent {
		return request(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type result struct {
		value T
		err   error
	}
	var last result
	results := make(chan result, maxCopies)
	next := time.NewTimer(0)
	defer next.Stop()
	for sent, answered, refused := 0, 0, false; ; {
		select {
		case <-ctx.Done():
			return last.value, ctx.Err()
		case <-next.C:
			if refused {
				return last.value, last.err
			}
			if sent < maxCopies {
				sent++
				go func() {
					value, err := request(ctx)
					results <- result{value, err}
				}()
				next.Reset(resendAfter)
			}
		case r := <-results:
			if answered++; r.err == nil {
				return r.value, nil
			}
			if !refused {
				// A conflict may be with another copy, whose answer is then close behind.
				last, refused = r, isRefusal(r.err)
				next.Reset(retryAfter)
			}
			if answered == sent && (refused || sent == maxCopies) {
				return last.value, last.err
			}
		}
	}
}

// isRefusal reports whether the API server has said no to the request itself, or asked to be left in peace.
func isRefusal(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	return answered && status.ErrStatus.Code < http.StatusInternalServerError
}
