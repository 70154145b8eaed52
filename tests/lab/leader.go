package lab

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// takeLead fails until the control plane leads etcd and the controller managers.
// Its controller manager must be the only one running.
func (p *Plane) takeLead(ctx context.Context) error {
	if err := p.LeadEtcd(ctx); err != nil {
		return err
	}
	_, err := p.client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, controllerManager, metav1.GetOptions{})
	return err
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
