package plan

import (
	"fmt"
	"strings"
)

// truce is the setting that makes the other writer leave the floor alone.
func (p *planner) truce(repairs Repairs) string {
	writer := repairs.By
	group, kind, name, field := "apps", "Deployment", p.seen.Target.Deployment, "replicas"
	if hpa := p.seen.HPA(); hpa != nil && !repairs.Replicas {
		group, kind, name, field = "autoscaling", "HorizontalPodAutoscaler", hpa.Name, "minReplicas"
	}
	switch {
	case strings.HasPrefix(writer, "argocd"):
		return fmt.Sprintf("give its Application ignoreDifferences: [{group: %s, kind: %s, name: %s, jsonPointers: [/spec/%s]}] "+
			"and the sync option RespectIgnoreDifferences=true", group, kind, name, field)
	case writer == "helm-controller":
		return fmt.Sprintf("give its HelmRelease driftDetection.ignore: [{paths: [/spec/%s], target: {kind: %s, name: %s}}]", field, kind, name)
	case strings.Contains(writer, "proportional-autoscaler"):
		return `carry its settings over with "dnsfloor manifest import", and stop it`
	default:
		return fmt.Sprintf("remove spec.%s from the %s %s that it applies", field, kind, name)
	}
}
