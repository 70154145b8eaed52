package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// recoverWithout returns a recovered member that has raised DNS to 6, and an old one that runs
// with a quorum of its own and a token that still works.
func recoverWithout(t *testing.T, site *harness.Site) (current, old *harness.Daemon) {
	t.Helper()
	old, others := databaseLeader(t, harness.TestCluster(t, "a", "b"))
	current = others[0]
	deploy(t, old, site, "")
	old.Kill()
	current.OK(t, "cluster", "recover")
	deploy(t, current, site, "policy: {min: 6}")
	require.NoError(t, old.Start(t.Context()))
	awaitHeldBy(t, old, plan.MemberBehind)
	return current, old
}

// assertNoRequestWrites is assertNoWrites that lets no write to a Lease pass either.
func assertNoRequestWrites(t *testing.T, site *harness.Site, since time.Time) {
	t.Helper()
	requests, err := site.Requests(since, site.Operator, "system:serviceaccount:"+site.Namespace+":*")
	require.NoError(t, err)
	require.NotEmpty(t, requests)
	assert.Empty(t, slices.DeleteFunc(requests, func(r harness.Request) bool { return !r.IsWrite() }))
}

func TestAfterARecoveryAnOldMemberChangesNothing(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	current, old := recoverWithout(t, site)
	// With the Lease free, nothing but its epoch holds the old member back.
	require.NoError(t, current.Stop(t.Context()))
	since := time.Now()

	for _, command := range [][]string{
		{"release", "--restore"},
		{"release"},
		{"pause"},
		{"resize", "--allow-shrink"},
	} {
		assert.Contains(t, old.Fails(t, command...).Stderr, "without this member", command)
	}
	status := harness.Get[api.Status](t, old, "status")
	assert.True(t, status.Managed)
	assert.Contains(t, status.Failover.Reason, "without this member", "it would mark the pods of a node that it takes for dead")
	assertNoRequestWrites(t, site, since)
	assert.Equal(t, harness.Settled(6), readDNS(t, site).Size())
}

func TestAMemberThatMissedAReleaseIsReleasedOnceItLearns(t *testing.T) {
	t.Parallel()
	site := siteWithDNS(t)
	voter, others := databaseLeader(t, harness.TestCluster(t, "a", "b"))
	stale := others[0]
	awaitMarks := func(want bool) {
		t.Helper()
		harness.Eventually(t, func(ctx context.Context) error {
			found, err := site.Run(ctx, "kubectl", "", "get", "deployments,hpa,pdb", "-o", "yaml")
			for _, mark := range []string{plan.MemoryAnnotation, plan.FloorAnnotation, "PodDisruptionBudget"} {
				if err == nil && strings.Contains(found.Stdout, mark) != want {
					return fmt.Errorf("%s is there: %t", mark, !want)
				}
			}
			return err
		})
	}
	deploy(t, stale, site, "")
	require.NoError(t, stale.Stop(t.Context()))
	voter.OK(t, "release", "--restore")
	awaitMarks(false)
	voter.Kill()

	require.NoError(t, stale.Start(t.Context()))
	awaitMarks(true)
	awaitSize(t, site, harness.Settled(3))

	require.NoError(t, voter.Start(t.Context()))
	awaitMarks(false)
	awaitHeldBy(t, stale, plan.NotManaged)
	assert.Equal(t, harness.Settled(3), readDNS(t, site).Size(), "no count is lowered")
	awaitMarks(false)
}
