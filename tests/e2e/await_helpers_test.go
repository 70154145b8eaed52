package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// settleTime is how long the daemon wants pods and Nodes to have been ready before it moves a pod.
const settleTime = 10 * time.Second

// reported is a finding that is no error, so that a test is free to drop it.
type reported finding.Finding

// awaitFinding waits for a finding with this code, and returns it.
func awaitFinding(t *testing.T, d *harness.Daemon, code finding.Code) reported {
	t.Helper()
	findings := awaitMessage(t, d, code, "").Findings
	return reported(findings[slices.IndexFunc(findings, func(f finding.Finding) bool { return f.Code == code })])
}

// awaitMessage waits for a finding whose message says something, and returns the status that has it.
func awaitMessage(t *testing.T, d *harness.Daemon, code finding.Code, says string) (status api.Status) {
	t.Helper()
	harness.Eventually(t, func(context.Context) error {
		status = harness.Get[api.Status](t, d, "status")
		if !slices.ContainsFunc(status.Findings, func(f finding.Finding) bool { return f.Code == code && strings.Contains(f.Message, says) }) {
			return fmt.Errorf("no %s that says %q among %v", code, says, status.Findings)
		}
		return nil
	})
	return status
}

// daemonWithMetrics starts a daemon that serves metrics, and belongs to no cluster yet.
func daemonWithMetrics(t *testing.T, name string) *harness.Daemon {
	t.Helper()
	d := harness.TestSandbox(t).NewDaemon(name)
	d.ServeMetrics()
	startAll(t, d)
	return d
}

func plansOf(t *testing.T, d *harness.Daemon) int {
	t.Helper()
	plans, err := d.Metric(t.Context(), "dnsfloor_plans_total")
	require.NoError(t, err)
	return plans
}

// awaitSettledPlan waits until the daemon has made and carried out a plan for
// which today's pods and Nodes had settled. What it has not done by then, it decided against.
func awaitSettledPlan(t *testing.T, d *harness.Daemon, site *harness.Site) {
	t.Helper()
	settled := time.Now().Add(settleTime)
	harness.Eventually(t, func(context.Context) error {
		if left := time.Until(settled); left > 0 {
			return fmt.Errorf("the pods settle in %s", left)
		}
		return nil
	})
	// A plan is counted as it begins, so the second shows that the first has been carried out.
	for range 2 {
		before := plansOf(t, d)
		kubectl(t, site, "annotate", "hpa,poddisruptionbudget", "--all", "--overwrite", fmt.Sprint("example.com/wake=", before))
		harness.Eventually(t, func(context.Context) error {
			if plansOf(t, d) == before {
				return fmt.Errorf("%s has made no plan since its first %d", d.Name, before)
			}
			return nil
		})
	}
}
