package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Lead makes a stacked control plane lead etcd and the controller managers, and waits until its controllers work.
// It starts every controller manager anew, since one that has lost its Lease exits.
func (p *Plane) Lead(ctx context.Context) error {
	for _, other := range p.lab.Planes {
		if other.Controllers != nil {
			other.Controllers.Kill()
		}
	}
	err := harness.Until(ctx, func(ctx context.Context) error {
		if err := p.LeadEtcd(ctx); err != nil {
			return err
		}
		err := p.client.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, controllerManager, metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := p.startControllers(); err != nil {
		return err
	}
	if err := harness.Until(ctx, p.Leads); err != nil {
		return err
	}
	for _, other := range p.lab.Planes {
		if other == p {
			continue
		}
		if err := other.startControllers(); err != nil {
			return err
		}
	}
	return p.lab.AwaitControllers(ctx)
}

// Leads fails unless the control plane leads both etcd and the controller managers.
func (p *Plane) Leads(ctx context.Context) error {
	if err := p.LeadEtcd(ctx); err != nil {
		return err
	}
	leader, err := p.lab.ControllersLeader(ctx)
	if err == nil && leader != p.name {
		return fmt.Errorf("%s leads the controller managers, and not %s", leader, p.name)
	}
	return err
}

// ControllersLeader returns the name of the node that the controller managers' Lease names.
func (l *Lab) ControllersLeader(ctx context.Context) (string, error) {
	lease, err := l.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, controllerManager, metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	host, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return host, nil
}

// AwaitControllers waits until a controller manager keeps EndpointSlices, which it shows by giving a new Service one.
func (l *Lab) AwaitControllers(ctx context.Context) error {
	services := l.Client.CoreV1().Services(metav1.NamespaceDefault)
	// kube-proxy ignores a headless Service, so this one does not prompt it to do anything.
	service, err := services.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "canary-"},
		Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: map[string]string{"app": "none"}},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	err = harness.Until(ctx, func(ctx context.Context) error {
		list, err := l.Client.DiscoveryV1().EndpointSlices(service.Namespace).List(ctx, metav1.ListOptions{
			LabelSelector: discoveryv1.LabelServiceName + "=" + service.Name,
		})
		if err == nil && len(list.Items) == 0 {
			return errors.New("no controller manager makes EndpointSlices")
		}
		return err
	})
	return errors.Join(err, services.Delete(ctx, service.Name, metav1.DeleteOptions{}))
}

// LeadEtcd fails unless the control plane leads etcd, and then asks that it may.
func (p *Plane) LeadEtcd(ctx context.Context) error {
	status, err := p.maintainEtcd(ctx, "status", "{}")
	if err != nil || status.Leader != "" && status.Leader == status.Header.Member {
		return err
	}
	for _, other := range p.lab.Planes {
		// All but the leader refuse.
		_, _ = other.maintainEtcd(ctx, "transfer-leadership", fmt.Sprintf(`{"targetID": %q}`, status.Header.Member))
	}
	return fmt.Errorf("%s does not lead etcd", p.name)
}

type etcdStatus struct {
	Header struct {
		Member string `json:"member_id"`
	}
	Leader string
}

func (p *Plane) maintainEtcd(ctx context.Context, call, body string) (status etcdStatus, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.etcdURL()+"/v3/maintenance/"+call, strings.NewReader(body))
	if err != nil {
		return status, err
	}
	response, err := Direct().Do(request)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	err = json.NewDecoder(response.Body).Decode(&status)
	return status, err
}

// Direct returns a client that ignores any proxy named in the environment, which the lab could not reach.
func Direct() *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
}
