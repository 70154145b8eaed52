package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// pace is how a link times its health checks.
type pace struct {
	checkEvery time.Duration
	// patience is how long the current server has to answer before the others are asked too.
	patience time.Duration
	// silence is how long a server has to answer when no other does.
	silence time.Duration
}

func usualPace() pace {
	return pace{checkEvery: time.Second, patience: 1200 * time.Millisecond, silence: 10 * time.Second}
}

var (
	errNoAnswer = errors.New("does not answer")
	errRefused  = errors.New("refuses dnsfloor's token")

	failedCheck = regexp.MustCompile(`\[-\]([\w/-]{1,64})`)
)

func (l *Link) monitor(ctx context.Context) {
	for {
		next, err := l.choose(ctx)
		if ctx.Err() != nil {
			if next != l.connection() {
				next.close()
			}
			return
		}
		l.settle(next, err)
		select {
		case <-time.After(l.pace.checkEvery):
		case <-ctx.Done():
			return
		}
	}
}

// check asks whether the server is ready. The token goes along, so a revoked one shows too.
func (s *connection) check(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/readyz", nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", intent.Manager)
	response, err := s.RoundTrip(request)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		return fmt.Errorf("the API server at %s is not trusted: %w; if its authority has changed, run dnsfloor connect", s.server, err)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("the API server at %s %w within %s", s.server, errNoAnswer, s.pace.silence)
	}
	if err != nil {
		return fmt.Errorf("the API server at %s %w: %w", s.server, errNoAnswer, err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // only names the failing check

	switch response.StatusCode {
	case http.StatusOK, http.StatusForbidden: // a hardened cluster may hide its readiness
		return nil
	case http.StatusUnauthorized:
		return fmt.Errorf("the API server at %s %w; run dnsfloor connect for a new one", s.server, errRefused)
	}
	if failed := failedCheck.FindSubmatch(body); failed != nil {
		return fmt.Errorf("the API server at %s is not ready: its %s check fails", s.server, failed[1])
	}
	return fmt.Errorf("the API server at %s is not ready: status %d", s.server, response.StatusCode)
}
