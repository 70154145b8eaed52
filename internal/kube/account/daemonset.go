package account

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// orDaemonSet returns the refusal of a DaemonSet that stands where a Deployment was looked for, or else missing.
// With no name, it looks for one that is labelled as cluster DNS.
func (o operator) orDaemonSet(ctx context.Context, namespace, name string, missing error) error {
	var list appsv1.DaemonSetList
	body, err := o.client.Get(ctx, "/apis/apps/v1/namespaces/"+url.PathEscape(namespace)+"/daemonsets")
	if err != nil || json.Unmarshal(body, &list) != nil {
		return missing // That is still true, and all that this kubeconfig can see.
	}
	for _, d := range list.Items {
		if d.Name == name || (name == "" && (intent.IsDNS(d.Labels) || intent.IsDNS(d.Spec.Template.Labels))) {
			return fmt.Errorf("cannot manage DNS: %s/%s is a DaemonSet, whose pods follow the Nodes; dnsfloor works only on a Deployment", namespace, d.Name)
		}
	}
	return missing
}
