package pod

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/kube"
)

const (
	// The keys of the manifest's ConfigMap.
	manifestKey      = "manifest.yaml"
	manifestFileKey  = "manifest-file"
	allowShrinkToKey = "allow-shrink-to"

	// tryAgainAfter follows a refusal that a change in the cluster can end.
	tryAgainAfter = 10 * time.Second
)

// deployer deploys the manifest in the chart's ConfigMap whenever it is not the one in force.
// Every pod does so, which is safe since each write is a compare-and-swap.
type deployer struct {
	settings
	store      *store
	controller *controller.Controller
	log        *slog.Logger
	// checks is set in a hook, which has no other way to report what stands in the way of a stored manifest.
	checks bool

	// refusal says why the manifest is not in force, if it is not.
	refusal atomic.Pointer[finding.Finding]
	// uninstall is the one that is under way, and uninstallSeen when this pod first saw it.
	uninstall     string
	uninstallSeen time.Time
}

func (d *deployer) run(ctx context.Context) {
	onChange(ctx, d.store.client.CoreV1().ConfigMaps(d.namespace()).Watch, named(d.ManifestName()), func(ctx context.Context) time.Duration {
		version, err := d.attempt(ctx)
		why, refused := errors.AsType[finding.Finding](err)
		switch {
		case err == nil:
			d.refusal.Store(nil)
			return rereadEvery
		case why.Code == finding.Paused: // The manifest is stored, and what it allows once is still to be used.
			d.refusal.Store(nil)
			return tryAgainAfter
		case refused:
			d.refuse(ctx, version, d.notInForce(why))
			return tryAgainAfter
		default:
			d.log.Debug("cannot deploy the manifest yet", "error", err)
			return 3 * retryAfter
		}
	})
}

// attempt deploys what is declared, and returns the ConfigMap's version. The error is a finding if that was refused, and not merely held up.
func (d *deployer) attempt(ctx context.Context) (version string, err error) {
	if _, loaded := d.store.current(); !loaded {
		if _, err := d.store.Confirm(ctx); err != nil {
			return "", err
		}
	}
	reading, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	declared, err := d.store.client.CoreV1().ConfigMaps(d.namespace()).Get(reading, d.ManifestName(), metav1.GetOptions{})
	if isRefusal(err) {
		return "", finding.ManifestRefused.New(err.Error()).Advise(finding.Upgrade)
	} else if err != nil {
		return "", err
	}
	d.store.about.Store(&declared.UID)
	if err := d.ownLease(reading, declared); err != nil {
		d.log.Debug("cannot tie the Lease to the Helm release", "error", err)
	}

	asked, err := d.read(declared)
	if err == nil {
		asked.Check = d.checks
		err = d.deploy(ctx, asked)
	}
	if cause, refused := errors.AsType[finding.Finding](err); refused && cause.Code == finding.KubernetesUnreachable {
		err = errors.New(cause.Message)
	} else if errors.As(err, new(controller.InvalidError)) {
		err = finding.ManifestRefused.New(err.Error())
	}
	return declared.ResourceVersion, err
}

// read parses the ConfigMap, and refuses what the account was not made for.
func (d *deployer) read(declared *corev1.ConfigMap) (asked controller.Declaration, err error) {
	text := []byte(declared.Data[manifestKey])
	if string(text) == manifestFileKey { // A file that is not named here is what a failed upgrade left.
		text = declared.BinaryData[manifestFileKey]
	}
	if asked.Manifest, err = manifest.Parse(bytes.NewReader(text)); err != nil {
		return asked, finding.ManifestRefused.New(err.Error())
	}
	if asked.AllowShrinkTo, err = strconv.Atoi(cmp.Or(declared.Data[allowShrinkToKey], "0")); err != nil || asked.AllowShrinkTo < 0 {
		return asked, finding.ManifestRefused.New(allowShrinkToKey + " is not a count of replicas")
	}
	switch dns, target := asked.Manifest.DNS, d.credential.Target; {
	case dns.Namespace != target.Namespace:
		return asked, finding.ManifestRefused.New(fmt.Sprintf("it is for DNS in %s, and the Helm release is in %s", dns.Namespace, target.Namespace)).Advise(
			"set dns.namespace in the file, or install the Helm release in the namespace of DNS")
	case dns.Deployment != "" && dns.Deployment != target.Deployment:
		return asked, finding.ManifestRefused.New(fmt.Sprintf("it is for Deployment %s, and the Helm release was made for %s", dns.Deployment, target.Deployment)).Advise(
			"set the value deployment to " + dns.Deployment)
	}
	return asked, nil
}

func (d *deployer) deploy(ctx context.Context, asked controller.Declaration) error {
	current, err := d.store.change(ctx, d.outwaitUninstall)
	if err != nil {
		return err
	}
	allowed := asked.AllowShrinkTo
	if allowed == current.AllowShrinkTo {
		asked.AllowShrinkTo = 0 // One that was left in the values must not allow a later mistake.
	}
	if err := d.controller.Declare(ctx, asked); err != nil || allowed == current.AllowShrinkTo {
		return err
	}
	_, err = d.store.change(ctx, func(next *state) error {
		next.AllowShrinkTo = allowed
		return nil
	})
	return err
}

// notInForce says what holds in place of a manifest that was refused. Before there is any, what stands in the way keeps its own code.
func (d *deployer) notInForce(cause finding.Finding) finding.Finding {
	instead := "the last good one holds"
	if in, _ := d.store.Intent(); in.Sizing == nil && cause.Code != finding.ManifestRefused {
		return cause.On(finding.Pod)
	} else if in.Sizing == nil {
		instead = "DNS is not managed"
	}
	return finding.ManifestRefused.New(
		fmt.Sprintf("the manifest in ConfigMap %s/%s is refused, and %s: %s", d.namespace(), d.ManifestName(), instead, cause.Message)).Advise(cause.On(finding.Pod).Remedy)
}

// refuse reports a refusal once. The pods give the Event one name for one version of the ConfigMap, so there is one for them all.
func (d *deployer) refuse(ctx context.Context, version string, why finding.Finding) {
	if before := d.refusal.Swap(&why); before != nil && *before == why {
		return
	}
	d.log.Warn(why.Message, "code", why.Code, "remedy", why.Remedy)
	event := kube.Event{ID: version + why.Error(), Time: time.Now(), Reason: "ManifestRefused", Message: why.Error(), Warning: true}
	d.store.recordEvent(ctx, event)
}

// ownLease has Kubernetes delete the Lease with the manifest's ConfigMap. "helm template" prints none, since Argo CD passes over Leases.
func (d *deployer) ownLease(ctx context.Context, declared *corev1.ConfigMap) error {
	leases, name := d.store.client.CoordinationV1().Leases(d.namespace()), intent.LeaseName(d.Cluster())
	lease, err := leases.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		lease, err = leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	}
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: declared.Name, UID: declared.UID}}
	if err != nil || slices.Equal(lease.OwnerReferences, owners) {
		return err
	}
	lease.OwnerReferences = owners
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}
