package plan

import (
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/finding"
)

// Field managers. The last is the second owner that the manual has operators make, and never writes again.
const (
	fluxHelm      = "helm-controller"
	fluxKustomize = "kustomize-controller"
	kubectlApply  = "kubectl-client-side-apply"
	keepReplicas  = "keep-replicas"
)

func isHelm(manager string) bool {
	return manager == "helm" || manager == fluxHelm || strings.HasPrefix(manager, "terraform-provider-helm")
}

func isArgoCD(manager string) bool { return strings.HasPrefix(manager, "argocd") }

// sizeField is a field that dnsfloor raises, and that an installer may set too.
type sizeField struct {
	object             metav1.Object
	group, kind, field string
	// maxField is the field that must be at least as high, if there is one.
	maxField string
	// chartValue sets the field in the charts of CoreDNS and RKE2.
	chartValue string
	// value is what the field holds, and original what it held before dnsfloor first wrote it.
	value, original int
}

// sizeFields returns the Deployment's replicas and then, if there is an HPA, its minimum.
func (p sizer) sizeFields() []sizeField {
	counts := []sizeField{{
		object: p.seen.Deployment, group: "apps", kind: "Deployment", field: "replicas",
		chartValue: "replicaCount", value: p.seen.Replicas(), original: p.memory.Original.Replicas,
	}}
	if hpa := p.seen.HPA(); hpa != nil {
		counts = append(counts, sizeField{
			object: hpa, group: "autoscaling", kind: "HorizontalPodAutoscaler", field: "minReplicas", maxField: "maxReplicas",
			chartValue: "hpa.minReplicas", value: p.seen.CurrentFloor(), original: p.memory.Original.Min,
		})
	}
	return counts
}

// installerResets names the installers that have set a count below the floor, where no admission policy will stop them
// from doing so again. Raising the count takes the field from them, so no later plan can tell.
func (p sizer) installerResets(s sizing) []finding.Finding {
	if !p.Command || p.in.Credential == nil || p.in.Credential.MutatingPolicy {
		return nil // Before a connect, nobody knows whether there will be a policy.
	}
	var findings []finding.Finding
	for _, c := range p.sizeFields() {
		for _, entry := range c.object.GetManagedFields() {
			if c.value < p.Floor && p.configures(entry, c) {
				findings = append(findings, finding.InstallerResets.New(
					fmt.Sprintf("%s set the %s of %s %s to %d, below the floor of %d; if it does so again, DNS pods can stop before dnsfloor repairs it",
						entry.Manager, c.field, c.kind, c.object.GetName(), c.value, p.Floor)).Advise(
					c.setting(entry.Manager, s.value)))
			}
		}
	}
	return findings
}

// configures reports whether a field manager is an installer that has the count in its configuration, as far as can be seen.
// It is false for kubeadm, which keeps the count that it finds, and for k3s, which names none.
func (p sizer) configures(entry metav1.ManagedFieldsEntry, c sizeField) bool {
	_, owns := specFields(entry)["f:"+c.field]
	switch manager := entry.Manager; {
	case !owns, entry.Subresource != "", manager == keepReplicas:
		return false
	case (manager == fluxKustomize || isArgoCD(manager)) && c.value == p.memory.Wrote && c.value != c.original:
		return false // Once told to ignore the field, these two apply what dnsfloor wrote.
	case entry.Operation == metav1.ManagedFieldsOperationApply:
		return true

	// Whoever creates an object on the client side also owns the defaults that it did not name.
	case manager == kubectlApply || isArgoCD(manager):
		return lastApplied(c.object)[c.field] != nil
	default:
		return isHelm(manager) && (c.value > 1 || c.object == p.seen.holder())
	}
}

// lastApplied returns the keys under spec of the last client-side apply.
func lastApplied(object metav1.Object) map[string]json.RawMessage {
	var applied struct {
		Spec map[string]json.RawMessage `json:"spec"`
	}
	_ = json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) // Unreadable means no keys.
	return applied.Spec
}

// fightRemedy is the setting that ends a fight with another writer.
func (p sizer) fightRemedy(repairs Repairs) string {
	const orLeaveCount = `; or leave it the count, with "sizing: false" in the manifest`
	counts := p.sizeFields()
	c := counts[len(counts)-1]
	if repairs.Replicas {
		c = counts[0]
	}
	if hpa := p.seen.HPA(); hpa != nil && ownerOf(hpa) != "" {
		return fmt.Sprintf("%s owns the HPA, and undoes any change to it; set its minimum to %d or more (for KEDA, spec.minReplicaCount)", ownerOf(hpa), p.Floor)
	}
	switch setting := c.setting(repairs.By, p.Floor); {
	case strings.Contains(repairs.By, "proportional-autoscaler"):
		return "stop cluster-proportional-autoscaler, which runs where dnsfloor cannot see it" + orLeaveCount
	case repairs.By == fluxHelm:
		return setting + ", and give its HelmRelease driftDetection." + c.fluxRule()
	case strings.HasPrefix(repairs.By, "kubectl"):
		return setting + ", and leave dnsfloor's annotations out of it"
	case isHelm(repairs.By), isArgoCD(repairs.By), repairs.By == fluxKustomize:
		return setting
	default:
		return setting + orLeaveCount // It may be an autoscaler that nobody can stop, as in EKS's control plane.
	}
}

// setting makes an installer leave the count alone. It is never to remove the field, since that resets it to 1.
func (c sizeField) setting(manager string, floor int) string {
	name := c.object.GetName()
	to := fmt.Sprint("to ", floor)
	if c.maxField != "" {
		to += " (and " + c.maxField + " to at least that)"
	}
	switch {
	case isArgoCD(manager):
		return fmt.Sprintf("give its Application ignoreDifferences: [{group: %s, kind: %s, name: %s, jsonPointers: %s}] "+
			"and the sync option RespectIgnoreDifferences=true", c.group, c.kind, name, c.pointers())
	case manager == fluxKustomize:
		return fmt.Sprintf("give its Kustomization %s or, before kustomize-controller 1.9, set spec.%s %s in git", c.fluxRule(), c.field, to)
	case isHelm(manager):
		return fmt.Sprintf("in the chart's values, set the %s %s; CoreDNS's and RKE2's charts call that %s", c.field, to, c.chartValue)
	default:
		return fmt.Sprintf("set spec.%s %s in the %s %s that it applies", c.field, to, c.kind, name)
	}
}

func (c sizeField) fluxRule() string {
	return fmt.Sprintf("ignore: [{paths: %s, target: {kind: %s, name: %s}}]", c.pointers(), c.kind, c.object.GetName())
}

func (c sizeField) pointers() string {
	if c.maxField == "" {
		return fmt.Sprintf("[/spec/%s]", c.field)
	}
	return fmt.Sprintf("[/spec/%s, /spec/%s]", c.field, c.maxField)
}
