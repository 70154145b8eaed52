// Package observer holds what failover and health have in common: which members
// probe the DNS pods, the probe that costs a pod nothing, and how one observer calls another.
package observer

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// Most bounds the probes that a pod receives, however many members there are.
	Most = 5
	// maxReportSize has room for over 10,000 pods.
	maxReportSize = 4 << 20
)

// Ping asks for "localhost." in EDNS version 1. No such version exists, so a
// server must answer BADVERS by itself (RFC 6891, 6.1.3). CoreDNS does so before
// any plugin runs: the query is not forwarded, cached, logged or counted.
const Ping = "\xdf\x01\x00\x00\x00\x01\x00\x00\x00\x00\x00\x01" + // header: one question, one additional record
	"\x09localhost\x00\x00\x01\x00\x01" + // type A, class IN
	"\x00\x00\x29\x02\x00\x00\x01\x00\x00\x00\x00" // OPT: 512 bytes, version 1

// Member is a dnsfloor member, and the host:port on which its peers reach it.
type Member struct {
	Name, Address string
	// Node is set for a member that is a pod. That of a machine is found by its name and address.
	Node string
}

// Choose returns the members that probe. Every member picks the same ones, in the same order.
// A Node has one voice, however many pods it runs.
func Choose(members []Member) []Member {
	members = slices.SortedFunc(slices.Values(members), func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	var chosen []Member
	for _, member := range members {
		sharesNode := member.Node != "" && slices.ContainsFunc(chosen, func(m Member) bool { return m.Node == member.Node })
		if !sharesNode && len(chosen) < Most {
			chosen = append(chosen, member)
		}
	}
	return chosen
}

// Index returns the place of the named member, or -1.
func Index(members []Member, name string) int {
	return slices.IndexFunc(members, func(m Member) bool { return m.Name == name })
}

// Gather asks all observers at once, and returns by name the reports of those that gave one.
func Gather[Report any](observers []Member, ask func(Member) (Report, error)) map[string]Report {
	var (
		mu    sync.Mutex
		calls sync.WaitGroup
	)
	reports := make(map[string]Report, len(observers))
	for _, observer := range observers {
		calls.Go(func() {
			if report, err := ask(observer); err == nil {
				mu.Lock()
				defer mu.Unlock()
				reports[observer.Name] = report
			}
		})
	}
	calls.Wait()
	return reports
}

// Call sends a member a request about some pods, and decodes its answer. A member
// whose release lacks the route gives an error, as one that is down does.
func Call[Report any](ctx context.Context, client *http.Client, member Member, method, path string, pods []types.UID) (report Report, err error) {
	values := url.Values{}
	for _, uid := range pods {
		values.Add("pod", string(uid))
	}
	address := url.URL{Scheme: "https", Host: member.Address, Path: path, RawQuery: values.Encode()}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return report, err
	}
	response, err := client.Do(request)
	if err != nil {
		return report, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return report, fmt.Errorf("it answered %s", response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxReportSize)).Decode(&report)
	return report, err
}

// Handler is the other end of Call.
func Handler[Report any](report func(ctx context.Context, pods []types.UID) Report) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var pods []types.UID
		for _, uid := range r.URL.Query()["pod"] {
			pods = append(pods, types.UID(uid))
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(report(r.Context(), pods)) // It fails only if the caller has gone.
	})
}
