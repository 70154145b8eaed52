package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/kube/marking"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// addSlice makes a slice of ready pods. It gives them names for addresses, since Kubernetes refuses loopback ones.
func addSlice(t *testing.T, site *harness.Site, name, manager string, pods ...string) {
	t.Helper()
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name, discoveryv1.LabelManagedBy: manager},
			Annotations: map[string]string{corev1.EndpointsLastChangeTriggerTime: "2026-01-01T00:00:00Z"},
		},
		AddressType: discoveryv1.AddressTypeFQDN,
		Ports:       []discoveryv1.EndpointPort{{Name: new("dns"), Port: new(int32(53)), Protocol: new(corev1.ProtocolUDP)}},
	}
	for i, pod := range pods {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{fmt.Sprintf("pod%d.invalid", i)}, NodeName: new("node1"), Zone: new("a"),
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: site.Namespace, Name: pod, UID: types.UID(pod)},
		})
	}
	_, err := site.Client.DiscoveryV1().EndpointSlices(site.Namespace).Create(t.Context(), slice, metav1.CreateOptions{})
	require.NoError(t, err)
}

func TestTheAccountCanSwitchEndpointsOfDNSAndNothingElse(t *testing.T) {
	t.Parallel()
	site, ctx := siteWithDNS(t), t.Context()
	const one, two, other = "coredns-5d78c9869d-bbbbb", "coredns-5d78c9869d-ccccc", "web-5d78c9869d-bbbbb"
	var hundred []string
	for i := range 100 {
		hundred = append(hundred, fmt.Sprintf("coredns-5d78c9869d-bbb%c%c", "bcdfghjklm"[i/10], "bcdfghjklm"[i%10]))
	}
	addSlice(t, site, "dns", marking.SliceController, one, two, other)
	addSlice(t, site, "full", marking.SliceController, hundred...)
	addSlice(t, site, "web", marking.SliceController, other, "web-5d78c9869d-ccccc")
	addSlice(t, site, "by-hand", "an-operator", one, two)
	daemon := clientWith(t, connectSite(t, site, harness.DNSName)).DiscoveryV1().EndpointSlices(site.Namespace)
	administrator := site.Client.DiscoveryV1().EndpointSlices(site.Namespace)

	set := func(path, value string) string { return fmt.Sprintf(`{"op":"add","path":%q,"value":%s}`, path, value) }
	remove := func(path string) string { return fmt.Sprintf(`{"op":"remove","path":%q}`, path) }
	turn := func(to bool, endpoints ...int) string {
		var operations []string
		for _, i := range endpoints {
			for _, condition := range []string{"ready", "serving"} {
				operations = append(operations, set(fmt.Sprintf("/endpoints/%d/conditions/%s", i, condition), fmt.Sprint(to)))
			}
		}
		return strings.Join(operations, ",")
	}
	allowed := func(slice, patch string) {
		t.Helper()
		_, err := daemon.Patch(ctx, slice, types.JSONPatchType, []byte("["+patch+"]"), metav1.PatchOptions{})
		assert.NoError(t, err)
	}
	refused := func(what, slice, patch string) {
		t.Helper()
		dryRun := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
		_, err := administrator.Patch(ctx, slice, types.JSONPatchType, []byte("["+patch+"]"), dryRun)
		assert.NoError(t, err, "an administrator can %s", what)
		_, err = daemon.Patch(ctx, slice, types.JSONPatchType, []byte("["+patch+"]"), dryRun)
		refusal := `denied request: dnsfloor may only set ready and serving on endpoints of `
		if what == "remove ready" { // The same rule cannot be worked out then, and the policy fails closed.
			refusal = `denied request: expression 'variables.resource != "endpointslices" .* resulted in error: no such key: ready`
		}
		assert.Regexp(t, "(?s)"+refusal, fmt.Sprint(err), what)
	}

	for what, patch := range map[string]string{
		"change an address":        set("/endpoints/0/addresses", `["thief.invalid"]`),
		"add an address":           set("/endpoints/1/addresses/-", `"thief.invalid"`),
		"add an endpoint":          set("/endpoints/-", `{"addresses":["thief.invalid"]}`),
		"copy an endpoint":         `{"op":"copy","from":"/endpoints/1","path":"/endpoints/-"}`,
		"remove an endpoint":       remove("/endpoints/2"),
		"reorder the endpoints":    `{"op":"move","from":"/endpoints/1","path":"/endpoints/0"}`,
		"name another pod":         set("/endpoints/0/targetRef/name", `"`+two+`"`),
		"name another pod's UID":   set("/endpoints/0/targetRef/uid", `"other"`),
		"change a node":            set("/endpoints/0/nodeName", `"node2"`),
		"remove a zone":            remove("/endpoints/0/zone"),
		"set a host name":          set("/endpoints/1/hostname", `"thief"`),
		"set hints":                set("/endpoints/0/hints", `{"forZones":[{"name":"b"}]}`),
		"set terminating":          set("/endpoints/0/conditions/terminating", "true"),
		"remove ready":             remove("/endpoints/0/conditions/ready"),
		"leave serving on":         set("/endpoints/0/conditions/serving", "true"),
		"change a port":            set("/ports/0/port", "5353"),
		"remove the ports":         remove("/ports"),
		"add a label":              set("/metadata/labels/a", `"b"`),
		"move to another Service":  set("/metadata/labels/kubernetes.io~1service-name", `"web"`),
		"take over the slice":      set("/metadata/labels/endpointslice.kubernetes.io~1managed-by", `"thief"`),
		"remove an annotation":     remove("/metadata/annotations"),
		"add a finalizer":          set("/metadata/finalizers", `["example.com/hold"]`),
		"add an owner":             set("/metadata/ownerReferences", `[{"apiVersion":"v1","kind":"ConfigMap","name":"gone","uid":"gone"}]`),
		"switch another pod":       turn(false, 2),
		"switch off all DNS's own": turn(false, 1),
	} {
		refused(what, "dns", turn(false, 0)+","+patch) // An allowed change must not carry another through.
	}
	refused("edit another Service's slice", "web", turn(false, 0))
	refused("edit a slice that no controller would mend", "by-hand", turn(false, 0))
	assert.True(t, apierrors.IsForbidden(daemon.Delete(ctx, "dns", metav1.DeleteOptions{})))

	allowed("dns", turn(false, 0))
	refused("switch off the last ready one", "dns", turn(false, 1))
	allowed("dns", turn(true, 0)+","+turn(false, 1))
	_, err := administrator.Patch(ctx, "dns", types.JSONPatchType, []byte("["+set("/endpoints/1/conditions/terminating", "true")+"]"), metav1.PatchOptions{})
	require.NoError(t, err)
	refused("put back a terminating pod", "dns", turn(true, 1))

	// The policy's cost must stay within the API server's budget for half of a full slice.
	var half []int
	for i := range 50 {
		half = append(half, 99-i)
	}
	allowed("full", turn(false, half...))
}
