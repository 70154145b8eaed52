package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// distribution is the shape in which a distribution of Kubernetes ships DNS.
type distribution struct {
	namespace, deployment, app string
	replicas                   int32
	spread                     harness.DNSOption
	// maxReplicas is that of its HPA, or 0 without one.
	maxReplicas int32
	// budget is the flag that makes its PodDisruptionBudget, if it has one.
	budget       string
	proportional bool
	sidecars     bool
}

func distributions() map[string]distribution {
	return map[string]distribution{
		"kubeadm and Talos":           {namespace: "kube-system", deployment: "coredns", app: "kube-dns", replicas: 2, spread: softSpread},
		"Canonical Kubernetes":        {namespace: "canonical", deployment: "coredns", app: "coredns", replicas: 2, spread: softSpread, maxReplicas: 100, budget: "--min-available=1"},
		"older Canonical Kubernetes":  {namespace: "canonical-old", deployment: "coredns", app: "coredns", replicas: 1, spread: noSpread},
		"k3s":                         {namespace: "k3s", deployment: "coredns", app: "kube-dns", replicas: 1, spread: hardSpread},
		"MicroK8s":                    {namespace: "microk8s", deployment: "coredns", app: "kube-dns", replicas: 1, spread: noSpread},
		"RKE2":                        {namespace: "rke2", deployment: "rke2-coredns-rke2-coredns", app: "kube-dns", replicas: 2, spread: onePodANode, proportional: true},
		"kops":                        {namespace: "kops", deployment: "coredns", app: "kube-dns", replicas: 2, spread: hardSpread, proportional: true, budget: "--max-unavailable=33%"},
		"kubespray":                   {namespace: "kubespray", deployment: "coredns", app: "kube-dns", replicas: 2, spread: softSpread, proportional: true},
		"AKS":                         {namespace: "aks", deployment: "coredns", app: "kube-dns", replicas: 2, spread: softSpread, proportional: true, budget: "--min-available=1"},
		"EKS":                         {namespace: "eks", deployment: "coredns", app: "kube-dns", replicas: 2, spread: softSpread, budget: "--max-unavailable=1"},
		"GKE":                         {namespace: "gke", deployment: "kube-dns", app: "kube-dns", replicas: 2, spread: softSpread, proportional: true, sidecars: true},
		"CoreDNS's chart":             {namespace: "chart", deployment: "edge-coredns", app: "coredns", replicas: 1, spread: noSpread},
		"CoreDNS's chart with an HPA": {namespace: "chart-hpa", deployment: "edge-coredns", app: "coredns", replicas: 1, spread: noSpread, maxReplicas: 2},
	}
}

// The distributions share three control-plane Nodes, so all but one move from kube-system to a namespace of their own.
func TestEveryDistributionIsFoundAndSized(t *testing.T) {
	t.Parallel()
	whole := harness.PrivateSite(t, harness.WithPods())
	for _, host := range []string{"ctl01", "ctl02", "ctl03"} {
		require.NoError(t, whole.AddNode(t.Context(), host, harness.ControlPlaneNode))
	}
	for name, dist := range distributions() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site, d := dist.install(t, *whole), harness.TestDaemon(t, "admin")
			const untouchable = "jsonpath={.items[*].spec.template} {.items[*].spec.metrics} {.items[*].spec.behavior}"
			before := kubectl(t, site, "get", "deployments,hpa", "-o", untouchable)

			if dist.proportional {
				assert.Contains(t, deployExits(t, 1, d, site, "").Stderr, "dnsfloor manifest import")
				kubectl(t, site, "scale", "deployment", proportionalName, "--replicas=0")
			}
			deploy(t, d, site, "")

			assert.Equal(t, "3", kubectl(t, site, "get", "deployment", dist.deployment, "-o", "jsonpath={.spec.replicas}"))
			// The Deployment's status lags behind the pods that deploy waited for.
			kubectl(t, site, "wait", "deployment", dist.deployment, "--for=jsonpath={.status.replicas}=3", "--timeout="+harness.Patience.String())
			assert.Equal(t, before, kubectl(t, site, "get", "deployments,hpa", "-o", untouchable))
			bounds := kubectl(t, site, "get", "hpa", "-o", "jsonpath={.items[*].spec['minReplicas','maxReplicas']}")
			if dist.maxReplicas == 0 {
				assert.Empty(t, bounds)
			} else {
				assert.Equal(t, fmt.Sprint(3, max(3, dist.maxReplicas)), bounds)
			}
			assert.Len(t, strings.Fields(kubectl(t, site, "get", "pdb", "-o", "name")), 1, "its own budget, or else dnsfloor's")

			harness.Eventually(t, func(ctx context.Context) error {
				var status api.Status
				if err := d.JSON(ctx, &status, "status"); err != nil {
					return err
				}
				if dist.maxReplicas == 2 && finds(finding.HPAAtMaximum, "had a maximum of 2")(status) {
					status.Findings = status.Findings[1:] // The floor leaves that HPA no room, which is all that status may find.
				} else if dist.maxReplicas == 2 {
					return fmt.Errorf("no %s among %v", finding.HPAAtMaximum, status.Findings)
				}
				if status.Floor != 3 || status.Ready != 3 || status.ControlNodes != 3 || len(status.Findings) > 0 {
					return fmt.Errorf("the status is %+v", status)
				}
				return nil
			})
		})
	}
}

func (dist distribution) install(t *testing.T, site harness.Site) *harness.Site {
	t.Helper()
	if dist.namespace != site.Namespace {
		kubectl(t, &site, "create", "namespace", dist.namespace)
		site.Namespace = dist.namespace
	}
	require.NoError(t, site.AddDNS(t.Context(), dist.shape, harness.WithReplicas(dist.replicas), dist.spread))
	if dist.budget != "" {
		kubectl(t, &site, "create", "poddisruptionbudget", "theirs", "--selector=k8s-app="+dist.app, dist.budget)
	}
	if dist.proportional {
		addProportional(t, &site, "--target=Deployment/"+dist.deployment, `--default-params={"linear":{"nodesPerReplica":16,"min":2}}`)
	}
	return &site
}

func (dist distribution) shape(dns *harness.DNS) {
	labels := map[string]string{"k8s-app": dist.app}
	deployment := dns.Deployment
	deployment.Name, deployment.Labels = dist.deployment, labels
	deployment.Spec.Selector.MatchLabels, deployment.Spec.Template.Labels = labels, labels
	deployment.Spec.Template.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels = labels

	dns.HPA.Spec.ScaleTargetRef.Name, dns.HPA.Spec.MaxReplicas = dist.deployment, dist.maxReplicas
	if dist.maxReplicas == 0 {
		dns.HPA = nil
	}
	if dist.sidecars {
		withSidecars(dns)
	}
}

// withSidecars adds containers as GKE does, one of which requests no CPU.
func withSidecars(dns *harness.DNS) {
	pod := &dns.Deployment.Spec.Template.Spec
	pod.Containers = append(pod.Containers,
		corev1.Container{Name: "dnsmasq", Image: "dnsmasq:1", Resources: pod.Containers[0].Resources},
		corev1.Container{Name: "exporter", Image: "exporter:1"})
}

func noSpread(dns *harness.DNS) { dns.Deployment.Spec.Template.Spec.TopologySpreadConstraints = nil }

func softSpread(dns *harness.DNS) {
	dns.Deployment.Spec.Template.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
}

func hardSpread(dns *harness.DNS) {
	dns.Deployment.Spec.Template.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.DoNotSchedule
}

func onePodANode(dns *harness.DNS) {
	noSpread(dns)
	template := &dns.Deployment.Spec.Template
	template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey:   corev1.LabelHostname,
			LabelSelector: &metav1.LabelSelector{MatchLabels: template.Labels},
		}},
	}}
}
