package account

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
)

// ClusterLabel is set to the dnsfloor cluster's id on everything that Connect makes.
const ClusterLabel = intent.AnnotationPrefix + "cluster"

type kind struct {
	name     string
	resource schema.GroupVersionResource
}

var (
	secretKind             = kind{"Secret", corev1.SchemeGroupVersion.WithResource("secrets")}
	serviceAccountKind     = kind{"ServiceAccount", corev1.SchemeGroupVersion.WithResource("serviceaccounts")}
	roleBindingKind        = kind{"RoleBinding", rbacv1.SchemeGroupVersion.WithResource("rolebindings")}
	clusterRoleBindingKind = kind{"ClusterRoleBinding", rbacv1.SchemeGroupVersion.WithResource("clusterrolebindings")}
	roleKind               = kind{"Role", rbacv1.SchemeGroupVersion.WithResource("roles")}
	clusterRoleKind        = kind{"ClusterRole", rbacv1.SchemeGroupVersion.WithResource("clusterroles")}
	leaseKind              = kind{"Lease", coordinationv1.SchemeGroupVersion.WithResource("leases")}
	policyBindingKind      = kind{"ValidatingAdmissionPolicyBinding", admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicybindings")}
	policyKind             = kind{"ValidatingAdmissionPolicy", admissionv1.SchemeGroupVersion.WithResource("validatingadmissionpolicies")}

	// These are only read.
	namespaceKind = kind{"Namespace", corev1.SchemeGroupVersion.WithResource("namespaces")}
	nodeKind      = kind{"Node", corev1.SchemeGroupVersion.WithResource("nodes")}
	webhooksKind  = kind{"MutatingWebhookConfiguration", admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations")}
)

func mutatingPolicyKind(version string) kind {
	return kind{"MutatingAdmissionPolicy", schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: "mutatingadmissionpolicies"}}
}

func mutatingBindingKind(version string) kind {
	return kind{"MutatingAdmissionPolicyBinding", schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: "mutatingadmissionpolicybindings"}}
}

// kinds returns those that the API server has, in the order of removal: a right never outlasts the policy that confines it.
func (o Operator) kinds() []kind {
	kinds := []kind{secretKind, serviceAccountKind, roleBindingKind, clusterRoleBindingKind, roleKind, clusterRoleKind, leaseKind}
	if o.mutatingVersion != "" {
		kinds = append(kinds, mutatingBindingKind(o.mutatingVersion), mutatingPolicyKind(o.mutatingVersion))
	}
	return append(kinds, policyBindingKind, policyKind)
}

func (k kind) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.resource.GroupVersion().String(), Kind: k.name}
}

// path is where a kind of a named group is served, if it has no namespace.
func (k kind) path() string {
	return "/apis/" + k.resource.GroupVersion().String() + "/" + k.resource.Resource
}

func (k kind) right(name string, verbs ...string) rights.Right {
	return rights.Right{Verbs: verbs, Group: k.resource.Group, Resource: k.resource.Resource, Name: name}
}

func (o Operator) rightsOverKinds(verbs ...string) []rights.Right {
	var all []rights.Right
	for _, k := range o.kinds() {
		all = append(all, k.right("", verbs...))
	}
	return all
}

// ref names an object.
type ref struct {
	kind      kind
	namespace string
	name      string
}

func (r ref) String() string {
	return r.kind.name + " " + path.Join(r.namespace, r.name)
}

// object is one that should exist.
type object struct {
	kind    kind
	content metav1.Object
}

func (o object) ref() ref { return ref{o.kind, o.content.GetNamespace(), o.content.GetName()} }

// inventory holds the objects that exist for a dnsfloor cluster.
type inventory map[ref]metav1.ObjectMeta

func (o Operator) resource(k kind, namespace string) metadata.ResourceInterface {
	return o.objects.Resource(k.resource).Namespace(namespace)
}

func (o Operator) inventory(ctx context.Context, cluster string) (inventory, error) {
	found, err := o.list(ctx, o.kinds(), metav1.ListOptions{LabelSelector: ClusterLabel + "=" + cluster})
	if err != nil {
		return nil, err
	}
	// The daemon makes the Lease, without the label.
	leases, err := o.list(ctx, []kind{leaseKind}, metav1.SingleObject(metav1.ObjectMeta{Name: intent.LeaseName(cluster)}))
	maps.Copy(found, leases)
	return found, err
}

func (o Operator) list(ctx context.Context, kinds []kind, options metav1.ListOptions) (inventory, error) {
	// One after another, the lists would outlast a command's limit on a slow API server.
	var listing sync.WaitGroup
	lists, errs := make([]*metav1.PartialObjectMetadataList, len(kinds)), make([]error, len(kinds))
	for i, k := range kinds {
		listing.Go(func() { lists[i], errs[i] = o.resource(k, metav1.NamespaceAll).List(ctx, options) })
	}
	listing.Wait()
	found := inventory{}
	for i, k := range kinds {
		if errs[i] != nil {
			return nil, o.cannot("list "+k.resource.Resource, errs[i])
		}
		for _, item := range lists[i].Items {
			found[ref{k, item.Namespace, item.Name}] = item.ObjectMeta
		}
	}
	return found, nil
}

// apply writes objects, which Kubernetes is to delete with their owner if they have one. It returns the last as an owner.
func (o Operator) apply(ctx context.Context, owner []metav1.OwnerReference, objects ...object) (last []metav1.OwnerReference, err error) {
	for _, object := range objects {
		r := object.ref()
		object.content.SetOwnerReferences(owner)
		body, _ := json.Marshal(object.content) // Kubernetes' own types always encode.
		options := metav1.PatchOptions{FieldManager: intent.Manager, Force: new(true)}
		written, err := o.resource(r.kind, r.namespace).Patch(ctx, r.name, types.ApplyPatchType, body, options)
		var policy struct{ Spec json.RawMessage }
		if err == nil && json.Unmarshal(body, &policy) == nil && policy.Spec != nil {
			// An apply keeps the fields that someone else has added, which can switch a policy off.
			patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec","value":%s}]`, policy.Spec)
			_, err = o.resource(r.kind, r.namespace).Patch(ctx, r.name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: intent.Manager})
		}
		if err != nil {
			return nil, o.cannot("write "+r.String(), err)
		}
		last = []metav1.OwnerReference{{APIVersion: r.kind.typeMeta().APIVersion, Kind: r.kind.name, Name: r.name, UID: written.UID}}
	}
	return last, nil
}

// remove deletes objects in the order of kinds, and stops at the first that it cannot.
func (o Operator) remove(ctx context.Context, refs []ref) error {
	kinds := o.kinds()
	inOrder := func(a, b ref) int { return slices.Index(kinds, a.kind) - slices.Index(kinds, b.kind) }
	for _, r := range slices.SortedFunc(slices.Values(refs), inOrder) {
		err := o.resource(r.kind, r.namespace).Delete(ctx, r.name, metav1.DeleteOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return o.cannot("delete "+r.String(), err)
		}
	}
	return nil
}
