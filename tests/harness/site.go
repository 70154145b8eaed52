package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"
)

const siteLabel = "site"

// Site is the part of a control plane that one dnsfloor cluster looks after: a
// namespace for DNS, and Nodes.
type Site struct {
	*ControlPlane
	Namespace string
	// NodeLabels tell the site's Nodes from those of other sites.
	NodeLabels labels.Set
	// Operator is the administrator whom the file at Kubeconfig names.
	Operator   string
	Kubeconfig string
}

// WholeSite returns the site that dnsfloor finds by default: kube-system and
// every Node.
func (cp *ControlPlane) WholeSite() (*Site, error) {
	return cp.site(metav1.NamespaceSystem, nil)
}

// NewSite returns a site that stays out of the way of others. dnsfloor finds it
// by [Site.Manifest].
func (cp *ControlPlane) NewSite(ctx context.Context) (*Site, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "dns-"}}
	namespace, err := cp.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot make a site: %w", err)
	}
	return cp.site(namespace.Name, labels.Set{siteLabel: namespace.Name})
}

func (cp *ControlPlane) site(namespace string, nodeLabels labels.Set) (*Site, error) {
	operator := "operator-" + namespace
	kubeconfig, err := cp.KubeconfigFor(operator, Admins)
	if err != nil {
		return nil, err
	}
	return &Site{ControlPlane: cp, Namespace: namespace, NodeLabels: nodeLabels, Operator: operator, Kubeconfig: kubeconfig}, nil
}

// Manifest returns a manifest with the keys added that confine it to the site.
func (s *Site) Manifest(manifest string) (string, error) {
	var keys map[string]any
	if err := yaml.UnmarshalStrict([]byte(manifest), &keys); err != nil {
		return "", fmt.Errorf("cannot read the manifest: %w", err)
	}
	if keys == nil {
		keys = map[string]any{}
	}
	err := unstructured.SetNestedField(keys, s.Namespace, "dns", "namespace")
	if len(s.NodeLabels) > 0 {
		err = errors.Join(err, unstructured.SetNestedField(keys, s.NodeLabels.String(), "policy", "node-selector"))
	}
	if err != nil {
		return "", fmt.Errorf("cannot add to the manifest: %w", err)
	}
	confined, err := yaml.Marshal(keys)
	return string(confined), err
}

// Writes returns what the operator and the site's service accounts have tried
// to change since a time, apart from Leases, which are renewed all along.
func (s *Site) Writes(since time.Time) ([]Request, error) {
	requests, err := s.Requests(since, s.Operator, "system:serviceaccount:"+s.Namespace+":*")
	return slices.DeleteFunc(requests, func(r Request) bool {
		return !r.IsWrite() || r.Object.Resource == "leases"
	}), err
}

// Run runs kubectl or helm as the operator, in the site's namespace, and fails
// unless it succeeds.
func (s *Site) Run(ctx context.Context, tool, stdin string, args ...string) (Result, error) {
	path, err := Tool(ctx, tool)
	if err != nil {
		return Result{}, err
	}
	args = append([]string{"--kubeconfig", s.Kubeconfig, "--namespace", s.Namespace}, args...)
	result, err := s.Sandbox.Exec(ctx, path, Command{Args: args, Stdin: stdin})
	return result, Succeeded(result, err)
}

// clear deletes what would keep a shared control plane busy.
func (s *Site) clear(ctx context.Context) error {
	now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	return errors.Join(
		s.Client.AutoscalingV2().HorizontalPodAutoscalers(s.Namespace).DeleteCollection(ctx, now, metav1.ListOptions{}),
		s.Client.AppsV1().Deployments(s.Namespace).DeleteCollection(ctx, now, metav1.ListOptions{}),
		s.Client.CoreV1().Nodes().DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: s.NodeLabels.String()}),
	)
}
