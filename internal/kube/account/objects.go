package account

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// ClusterLabel is set to the dnsfloor cluster's id on everything that Connect makes.
const ClusterLabel = plan.AnnotationPrefix + "cluster"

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
)

func mutatingPolicyKind(version string) kind {
	return kind{"MutatingAdmissionPolicy", schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: "mutatingadmissionpolicies"}}
}

func mutatingBindingKind(version string) kind {
	return kind{"MutatingAdmissionPolicyBinding", schema.GroupVersionResource{Group: admissionv1.GroupName, Version: version, Resource: "mutatingadmissionpolicybindings"}}
}

// kinds returns those that the API server has, in the order of removal: a right never outlasts the policy that confines it.
func (o operator) kinds() []kind {
	kinds := []kind{secretKind, serviceAccountKind, roleBindingKind, clusterRoleBindingKind, roleKind, clusterRoleKind, leaseKind}
	if o.mutatingVersion != "" {
		kinds = append(kinds, mutatingBindingKind(o.mutatingVersion), mutatingPolicyKind(o.mutatingVersion))
	}
	return append(kinds, policyBindingKind, policyKind)
}

func (k kind) typeMeta() metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: k.resource.GroupVersion().String(), Kind: k.name}
}

func (o operator) rightsOverKinds(verbs ...string) []rights.Right {
	var all []rights.Right
	for _, k := range o.kinds() {
		all = append(all, rights.Right{Verbs: verbs, Group: k.resource.Group, Resource: k.resource.Resource})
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
	if r.namespace == "" {
		return r.kind.name + " " + r.name
	}
	return r.kind.name + " " + r.namespace + "/" + r.name
}

// object is one that should exist.
type object struct {
	kind    kind
	content metav1.Object
}

func (o object) ref() ref { return ref{o.kind, o.content.GetNamespace(), o.content.GetName()} }

// inventory holds the objects that exist for a dnsfloor cluster.
type inventory map[ref]metav1.ObjectMeta

func (o operator) resource(k kind, namespace string) metadata.ResourceInterface {
	return o.objects.Resource(k.resource).Namespace(namespace)
}

func (o operator) inventory(ctx context.Context, cluster string) (inventory, error) {
	found := inventory{}
	for _, k := range o.kinds() {
		options := metav1.ListOptions{LabelSelector: ClusterLabel + "=" + cluster}
		if k == leaseKind { // the daemon makes it
			options = metav1.SingleObject(metav1.ObjectMeta{Name: plan.LeaseName(cluster)})
		}
		list, err := o.resource(k, metav1.NamespaceAll).List(ctx, options)
		if err != nil {
			return nil, o.cannot("list dnsfloor's "+k.resource.Resource, err)
		}
		for _, item := range list.Items {
			found[ref{k, item.Namespace, item.Name}] = item.ObjectMeta
		}
	}
	return found, nil
}

func (o operator) apply(ctx context.Context, objects []object) error {
	for _, object := range objects {
		r := object.ref()
		body, err := json.Marshal(object.content)
		if err != nil {
			return fmt.Errorf("cannot encode %s: %w", r, err)
		}
		options := metav1.PatchOptions{FieldManager: plan.Manager, Force: new(true)}
		if _, err := o.resource(r.kind, r.namespace).Patch(ctx, r.name, types.ApplyPatchType, body, options); err != nil {
			return o.cannot("write "+r.String(), err)
		}
	}
	return nil
}

// remove deletes objects in the order of kinds, and stops at the first that it cannot.
func (o operator) remove(ctx context.Context, refs []ref) error {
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
