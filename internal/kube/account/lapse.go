package account

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// AwaitLapse watches a dnsfloor cluster's Lease for as long as a renewal lasts, and returns the member that renewed it, if any did.
// It compares no clocks, since that of a machine which has just been rebuilt may be far out.
func AwaitLapse(ctx context.Context, config *rest.Config, namespace, cluster string) (holder string, err error) {
	o, err := discover(ctx, config)
	if err != nil {
		return "", err
	}
	var version string
	var deadline time.Time
	for {
		asked := time.Now()
		lease, err := o.client.Leases(namespace).Get(ctx, intent.LeaseName(cluster), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return "", nil
		}
		if err != nil {
			return "", o.cannot("read the Lease "+intent.LeaseName(cluster), err)
		}
		switch holder := ptr.Deref(lease.Spec.HolderIdentity, ""); {
		case version == "":
			version, deadline = lease.ResourceVersion, time.Now().Add(time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0))*time.Second)
		case lease.ResourceVersion != version && holder != "":
			return holder, nil
		case asked.After(deadline):
			return "", nil
		}
		select {
		case <-ctx.Done():
			return "", o.cannot("wait for the Lease "+lease.Name+" to lapse", context.Cause(ctx))
		case <-time.After(time.Second):
		}
	}
}
