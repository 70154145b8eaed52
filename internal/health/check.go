package health

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// checkRounds of pings, a tick apart, prove a silence to a single observer.
	checkRounds = silentMisses
	// checkTimeout leaves every round its time, and the last outside question too.
	checkTimeout = 2 * (checkRounds*tick + outsideTimeout)
	// checkWidth bounds the sockets of one check.
	checkWidth = 256
	// lookupTries keeps a lost packet from passing for a fault.
	lookupTries             = 3
	maxNames, maxNameLength = 8, 253
)

// Check has every observer ask every pod now, and judges by that. It takes a moment if all is well, and some seconds if not.
func (m *Monitor) Check(ctx context.Context) Judgement {
	return m.gather(ctx, checkPath, nil, checkTimeout)
}

// checkAll asks each pod each question, and again where it has not had a right answer, until there is enough for a verdict.
func (m *Monitor) checkAll(ctx context.Context, _ []types.UID) report {
	m.follow()
	began := m.now()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout-reportTimeout)
	defer cancel()
	var sending errgroup.Group
	sending.SetLimit(checkWidth)
	for round := 0; round < checkRounds && ctx.Err() == nil; round++ {
		m.mu.Lock()
		probes := m.prober.checkRound(round, began, m.now())
		m.mu.Unlock()
		if len(probes) == 0 {
			break
		}
		for _, sent := range probes {
			sending.Go(func() error {
				m.send(ctx, sent)
				return nil
			})
		}
		select {
		case <-ctx.Done():
		case <-m.config.Clock.After(tick):
		}
	}
	_ = sending.Wait() // None fails.
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.prober.report(m.now())
}

// checkRound returns the questions that have had no right answer since a check began.
func (p *prober) checkRound(round int, began, now instant) (probes []probe) {
	for _, t := range p.targets {
		t.probed = true
		// Errors take one round more than a verdict does, since the first may only have found the domain. Timeouts take every round.
		clusterOpen := t.Cluster.Good < began && (round <= clusterErrors || t.Heard < began || (!t.Blocked && t.Cluster.Failed < began && p.domainKnown))
		for _, question := range []struct {
			kind kind
			open bool
		}{
			{ping, t.Heard < began || clusterOpen}, // A timeout counts only beside a ping that got through.
			{cluster, clusterOpen},
			{outside, t.Outside.Good < began && (round == 0 || (round < outsideErrors && p.hasUpstream(now)))},
			{freshness, round == 0},
		} {
			if question.open {
				probes = append(probes, p.probe(t, question.kind, now))
			}
		}
	}
	return probes
}

// Lookup is what one server said of one name.
type Lookup struct {
	// Name is the name as it was last asked.
	Name string
	// Addresses is empty if Failure is not.
	Addresses []string
	Failure   string
	// Replied is set if the server said anything at all.
	Replied bool
	// Blocked is set if it said that an acl keeps this machine out.
	Blocked bool
	Latency time.Duration
}

// APIServerName is the name that every cluster has.
func APIServerName(domain string) string { return serviceName(apiService, cmp.Or(domain, usualDomain)) }

// ValidNames says why names cannot be looked up, if they cannot.
func ValidNames(names []string) error {
	if len(names) > maxNames {
		return fmt.Errorf("cannot look up %d names; give at most %d", len(names), maxNames)
	}
	for _, name := range names {
		if !hostName.MatchString(name) || len(name) > maxNameLength {
			return fmt.Errorf("cannot look up %.80q: it is no DNS name; give one such as web.shop or example.com", name)
		}
	}
	return nil
}

var hostName = regexp.MustCompile(`^[\w-]{1,63}(\.[\w-]{1,63})*\.?$`)

// LookUp asks each server for each name, from this machine. The result has a row for each name.
func LookUp(ctx context.Context, servers, names []string, domain string) [][]Lookup {
	results := make([][]Lookup, len(names))
	var asking sync.WaitGroup
	width := make(chan struct{}, checkWidth)
	for i, name := range names {
		results[i] = make([]Lookup, len(servers))
		for j, server := range servers {
			width <- struct{}{}
			asking.Go(func() {
				defer func() { <-width }()
				results[i][j] = search(ctx, server, name, cmp.Or(domain, usualDomain))
			})
		}
	}
	asking.Wait()
	return results
}

// search completes a short name as a pod in the namespace default would.
func search(ctx context.Context, server, name, domain string) (found Lookup) {
	candidates := []string{dns.Fqdn(name)}
	switch {
	case dns.IsFqdn(name), strings.HasSuffix(name, "."+domain):
	case !strings.Contains(name, "."):
		candidates = []string{serviceName(name+".default", domain)}
	default:
		candidates = []string{serviceName(name, domain), name + "." + domain + ".", name + "."}
	}
	for _, candidate := range candidates {
		if found = resolve(ctx, server, candidate, dns.TypeA); found.Failure == noAddress {
			found = resolve(ctx, server, candidate, dns.TypeAAAA)
		}
		if found.Failure != noSuchName && found.Failure != noAddress {
			break
		}
	}
	return found
}

const (
	noSuchName = "NXDOMAIN"
	noAddress  = "no address"
)

func resolve(ctx context.Context, server, name string, record uint16) Lookup {
	var r reply
	for try := 0; try < lookupTries && r.outcome != replied; try++ {
		r = exchange(ctx, server, question{cluster, name, record})
	}
	found := Lookup{Name: strings.TrimSuffix(name, "."), Failure: r.failure(), Replied: r.outcome == replied, Blocked: r.blockedByACL()}
	if found.Replied {
		found.Latency = r.took
	}
	if found.Failure != "" {
		return found
	}
	for _, address := range r.addresses() {
		found.Addresses = append(found.Addresses, address.String())
	}
	switch slices.Sort(found.Addresses); {
	case r.denies():
		found.Addresses, found.Failure = nil, noSuchName
	case len(found.Addresses) == 0 && !r.message.Truncated:
		found.Failure = noAddress
	}
	return found
}
