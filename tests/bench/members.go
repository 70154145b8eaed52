package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

const metricsPort = 9453

// member is a daemon that serves metrics.
type member struct {
	*harness.Daemon
	api     *api.Client
	metrics string
}

// startMembers forms a cluster of control members.
func startMembers(ctx context.Context, sandbox *harness.Sandbox, names ...string) ([]member, error) {
	var members []member
	for _, name := range names {
		m := member{Daemon: sandbox.NewDaemon(name), metrics: netip.AddrPortFrom(sandbox.NewAddress(), metricsPort).String()}
		m.Flags = []string{"--metrics-address", m.metrics}
		var err error
		if m.api, err = api.NewClient(m.StateDir); err != nil {
			return nil, err
		}
		if err := m.Start(ctx); err != nil {
			return nil, err
		}
		if len(members) == 0 {
			err = m.Bootstrap(ctx)
		} else {
			err = m.Join(ctx, members[0].Daemon)
		}
		if err != nil {
			return nil, err
		}
		members = append(members, m)
	}
	return members, nil
}

func (m member) deploy(ctx context.Context, site *harness.Site, manifest string, flags ...string) error {
	command, err := m.Deploy(site, manifest, flags...)
	if err != nil {
		return err
	}
	return harness.Succeeded(m.Exec(ctx, command))
}

// actingMember waits for one to hold the Lease.
func actingMember(ctx context.Context, members []member) (acting member, err error) {
	err = harness.Until(ctx, func(ctx context.Context) error {
		status, err := members[0].api.Status(ctx)
		at := slices.IndexFunc(members, func(m member) bool { return m.Name == status.ActingMember })
		if err != nil || at < 0 {
			return fmt.Errorf("no member acts: %w", err)
		}
		acting = members[at]
		return nil
	})
	return acting, err
}

func (m member) metric(ctx context.Context, name string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+m.metrics+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%s serves no %s", m.Name, name)
	}
	value, err := strconv.ParseFloat(string(match[1]), 64)
	return int(value), err
}
