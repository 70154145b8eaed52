package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// answeringSite returns a site with a DNS pod on each of three Nodes.
func answeringSite(t *testing.T, options ...harness.DNSOption) *harness.Site {
	t.Helper()
	site := shared.Site(t)
	addNodes(t, site, "node1", "node2", "node3")
	require.NoError(t, site.AddDNS(t.Context(), append([]harness.DNSOption{harness.WithoutHPA, harness.WithReplicas(3), hardSpread}, options...)...))
	awaitSize(t, site, harness.Size{Replicas: 3, Ready: 3})
	return site
}

const floorOfThree = "policy: {min: 3}\n"

func awaitStatus(t *testing.T, d *harness.Daemon, wanted func(api.Status) bool) (status api.Status) {
	t.Helper()
	harness.Eventually(t, func(ctx context.Context) error {
		status = api.Status{}
		err := d.JSON(ctx, &status, "status")
		if err == nil && !wanted(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return err
	})
	return status
}

func serving(count int) func(api.Status) bool {
	return func(s api.Status) bool { return s.Serving == count && s.ActingMember != "" }
}

func finds(code finding.Code, text string) func(api.Status) bool {
	return func(s api.Status) bool {
		return slices.ContainsFunc(s.Findings, func(f finding.Finding) bool { return f.Code == code && strings.Contains(f.Error(), text) })
	}
}

func withVerdict(verdict string, count int) func(api.Status) bool {
	return func(s api.Status) bool {
		return count == len(slices.DeleteFunc(s.Pods, func(pod api.Pod) bool { return pod.Verdict != verdict }))
	}
}

// podWrites lists the subresources of a pod that dnsfloor wrote to, in order.
func podWrites(t *testing.T, site *harness.Site, since time.Time) (written []string) {
	t.Helper()
	writes, err := site.Writes(since)
	require.NoError(t, err)
	for _, write := range writes {
		if write.Object.Resource == "pods" {
			written = append(written, write.Object.Subresource+" "+write.Object.Name)
		}
	}
	return written
}

func awaitGone(t *testing.T, site *harness.Site, pod string) {
	t.Helper()
	harness.Eventually(t, func(context.Context) error {
		if slices.ContainsFunc(readDNS(t, site).Pods, func(p corev1.Pod) bool { return p.Name == pod }) {
			return fmt.Errorf("pod %s is still there", pod)
		}
		return nil
	})
}

func TestAPodThatIsReadyButWrongIsReplaced(t *testing.T) {
	t.Parallel()
	for why, fault := range map[string]harness.Fault{
		"does not answer":           harness.Frozen,
		"gives a malformed reply":   harness.Garbled,
		"names outside the cluster": harness.NoUpstream,
		"for the new Service":       harness.Stale,
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			site, d := answeringSite(t), harness.TestDaemon(t, "a")
			deploy(t, d, site, floorOfThree)
			victim, since := awaitStatus(t, d, serving(3)).Pods[0].Name, time.Now()
			site.Answers.Strike(victim, fault)

			awaitGone(t, site, victim)
			awaitStatus(t, d, serving(3))
			assert.Equal(t, []string{"status " + victim, "eviction " + victim}, podWrites(t, site, since)[:2], "out of service first")
			assert.Contains(t, d.OK(t, "history").Stdout, why)
			d.OK(t, "status", "--check")
		})
	}
}

func TestNoPodIsRemoved(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		manifest, command string
		fault             harness.Fault
		struck            int
		verdict, headline string
	}{
		"a dead upstream": {fault: harness.NoUpstream, struck: 3, verdict: "no-upstream", headline: "DNS is failing: no pod resolves names outside the cluster."},
		"all fall silent": {fault: harness.Frozen, struck: 3, verdict: "silent", headline: "DNS is down: no pod in service gives right answers."},
		"most fail":       {fault: harness.ServerFailure, struck: 2, verdict: "failing", headline: "from 2 of the 3 pods in service."},
		"paused":          {command: "pause", fault: harness.ServerFailure, struck: 1, verdict: "failing", headline: "from 1 of the 3 pods in service."},
		"switched off":    {manifest: "availability: {replace: false}", fault: harness.Frozen, struck: 1, verdict: "silent", headline: "from 1 of the 3 pods in service."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := answeringSite(t), harness.TestDaemon(t, "a")
			deploy(t, d, site, floorOfThree+c.manifest)
			pods, since := awaitStatus(t, d, serving(3)).Pods, time.Now()
			if c.command != "" {
				d.OK(t, c.command)
			}
			for _, pod := range pods[:c.struck] {
				site.Answers.Strike(pod.Name, c.fault)
			}
			awaitStatus(t, d, withVerdict(c.verdict, c.struck))
			// A check takes long enough for the acting member to have acted, had it meant to.
			assert.Contains(t, d.Exits(t, 3, harness.Command{Args: []string{"check"}}).Stdout, c.headline)
			assert.Contains(t, d.Exits(t, 3, harness.Command{Args: []string{"status", "--check"}}).Stdout, c.headline)
			assert.Empty(t, podWrites(t, site, since))

			if c.command == "pause" {
				d.OK(t, "resume")
				awaitGone(t, site, pods[0].Name)
			}
		})
	}
}

func TestCheckNeedsNoDeploy(t *testing.T) {
	t.Parallel()
	site, d := answeringSite(t), harness.TestCluster(t, "a")[0]
	d.OK(t, "connect", "--kubeconfig", site.Kubeconfig, "--namespace", site.Namespace)
	victim, since := awaitStatus(t, d, func(s api.Status) bool { return s.Serving == 3 }).Pods[1], time.Now()

	screen := d.OK(t, "check", "web.shop").Stdout
	assert.Contains(t, screen, "DNS is up: every pod gave right answers.")
	assert.Regexp(t, `Service coredns +ok +[0-9.]+ ms`, screen)
	assert.Regexp(t, `web.shop +`+site.Answers.APIServerIP+` +all that were asked`, screen)
	assert.Regexp(t, `missing +NXDOMAIN`, d.Exits(t, 3, harness.Command{Args: []string{"check", "missing"}}).Stdout)
	assert.Contains(t, d.Exits(t, 2, harness.Command{Args: []string{"check", "a b"}}).Stderr, "no DNS name")

	site.Answers.Strike(victim.Name, harness.ServerFailure)
	var check api.Check
	require.NoError(t, json.Unmarshal([]byte(d.Exits(t, 3, harness.Command{Args: []string{"check", "--format", "json"}}).Stdout), &check))
	assert.Equal(t, "cluster.local", check.Domain)
	assert.Equal(t, []string{"failing", "pod", "gives SERVFAIL for kubernetes.default.svc.cluster.local"},
		[]string{check.Pods[1].Verdict, check.Pods[1].Cause, check.Pods[1].Detail})
	t.Log(d.Exits(t, 3, harness.Command{Args: []string{"check"}}).Stdout)
	assertNoWrites(t, site, since)
}

func TestAServiceThatIsEmptyOrMissingIsCritical(t *testing.T) {
	t.Parallel()
	site, d := answeringSite(t), harness.TestDaemon(t, "a")
	deploy(t, d, site, floorOfThree)
	awaitStatus(t, d, serving(3))
	_, err := site.Client.DiscoveryV1().EndpointSlices(site.Namespace).Create(t.Context(), &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: "empty", Labels: map[string]string{discoveryv1.LabelServiceName: harness.DNSName}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.True(t, awaitStatus(t, d, finds(finding.DNSFailing, "no ready endpoint")).AtRisk)

	kubectl(t, site, "delete", "service", harness.DNSName)
	awaitStatus(t, d, finds(finding.DNSFailing, "no Service"))
	assert.Contains(t, d.Exits(t, 3, harness.Command{Args: []string{"status", "--check"}}).Stdout, "DNS is down: it has no Service.")
	d.Exits(t, 3, harness.Command{Args: []string{"check"}})
}

func TestPodsThatCannotBeReachedAreUnverified(t *testing.T) {
	t.Parallel()
	site, d := answeringSite(t), harness.TestDaemon(t, "a")
	for _, pod := range readDNS(t, site).Pods {
		site.Answers.Strike(pod.Name, harness.Frozen)
	}
	deploy(t, d, site, floorOfThree)
	awaitStatus(t, d, finds(finding.DNSUnverified, "never answered"))
	awaitStatus(t, d, finds(finding.FailoverUnarmed, ""))
	assert.Contains(t, d.OK(t, "status", "--check").Stdout, "DNS is unverified")
}

func TestFailoverIsNotArmedWithoutAnAPIServer(t *testing.T) {
	t.Parallel()
	site, d := harness.PrivateSite(t, harness.WithPods()), harness.TestDaemon(t, "a")
	addNodes(t, site, "node1", "node2", "node3")
	require.NoError(t, site.AddDNS(t.Context(), harness.WithoutHPA, hardSpread))
	deploy(t, d, site, floorOfThree)
	awaitStatus(t, d, func(s api.Status) bool { return s.Failover.Armed })
	site.APIServers[0].Kill()
	awaitStatus(t, d, func(s api.Status) bool {
		return !s.Failover.Armed && strings.Contains(s.Failover.Reason, "no API server")
	})
	assert.Regexp(t, `(?s)every pod gave right answers.*Service coredns +ok`, d.OK(t, "check").Stdout, "the last known pods and Service are still asked")
}
