package pod

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/internal/controller"
	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/kube"
	"github.com/dnsfloor/dnsfloor/internal/kube/client"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

const (
	// The keys of the manifest's ConfigMap.
	manifestKey      = "manifest.yaml"
	allowShrinkToKey = "allow-shrink-to"

	// tryAgainAfter follows a refusal that a change in the cluster can end.
	tryAgainAfter = 10 * time.Second
)

// deployer deploys the manifest in the chart's ConfigMap whenever it is not the one in force.
// Every pod does so, which is safe since each write is a compare-and-swap.
type deployer struct {
	settings
	client     *client.Client
	store      *store
	events     *history
	controller *controller.Controller
	log        *slog.Logger

	// refusal says why the manifest is not in force, if it is not.
	refusal atomic.Pointer[finding.Finding]
	// uninstall is the one that is under way, and uninstallSeen when this pod first saw it.
	uninstall     string
	uninstallSeen time.Time
}

func (d *deployer) run(ctx context.Context) {
	configMaps := d.client.ConfigMaps(d.namespace())
	onChange(ctx, configMaps.Watch, named(d.ManifestName()), func(ctx context.Context) time.Duration {
		if _, loaded := d.store.current(); !loaded {
			if _, err := d.store.Confirm(ctx); err != nil {
				return retryAfter
			}
		}
		reading, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		declared, err := configMaps.Get(reading, d.ManifestName(), metav1.GetOptions{})
		switch {
		case isRefusal(err):
			d.refuse(ctx, "", d.notInForce(err.Error(), upgrade))
			return rereadEvery
		case err != nil:
			return retryAfter
		}
		d.events.about.Store(&declared.UID)
		return d.attempt(ctx, declared)
	})
}

// attempt deploys what is declared, or says why not, and returns when to look again.
func (d *deployer) attempt(ctx context.Context, declared *corev1.ConfigMap) time.Duration {
	const correct = "correct the chart's values"
	asked, err := readDeclaration(declared.Data)
	if err != nil {
		d.refuse(ctx, declared.ResourceVersion, d.notInForce(err.Error(), correct))
		return rereadEvery
	}
	err = d.deploy(ctx, asked)
	cause, refused := errors.AsType[finding.Finding](err)
	in, _ := d.store.Intent()
	switch {
	case err == nil:
		d.refusal.Store(nil)
		return rereadEvery
	case errors.Is(err, errUninstalling):
	case errors.As(err, new(controller.InvalidError)):
		d.refuse(ctx, declared.ResourceVersion, d.notInForce(err.Error(), correct))
	case !refused, cause.Code == finding.KubernetesUnreachable:
		d.log.Debug("cannot deploy the manifest yet", "error", err)
		return 3 * retryAfter
	case in.Sizing == nil && cause.Code != finding.ManifestRefused:
		d.refuse(ctx, declared.ResourceVersion, cause)
	default:
		d.refuse(ctx, declared.ResourceVersion, d.notInForce(cause.Message, reword(cause).Remedy))
	}
	return tryAgainAfter
}

func readDeclaration(data map[string]string) (asked controller.Declaration, err error) {
	text := data[manifestKey]
	if strings.TrimSpace(text) == "" { // The chart always names the target, so this was emptied, and does not ask for the defaults.
		return asked, errors.New("it has no " + manifestKey)
	}
	if asked.Manifest, err = manifest.Parse(strings.NewReader(text)); err != nil {
		return asked, err
	}
	if asked.AllowShrinkTo, err = strconv.Atoi(cmp.Or(data[allowShrinkToKey], "0")); err != nil || asked.AllowShrinkTo < 0 {
		return asked, errors.New(allowShrinkToKey + " is not a count of replicas")
	}
	return asked, nil
}

func (d *deployer) deploy(ctx context.Context, asked controller.Declaration) error {
	current, err := d.store.change(ctx, d.outwaitUninstall)
	if err != nil {
		return err
	}
	if err := d.checkSelector(ctx, asked.Manifest); err != nil {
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

// checkSelector keeps the loop from failing for ever at a budget that the account's policy refuses.
func (d *deployer) checkSelector(ctx context.Context, m manifest.Manifest) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target := d.credential.Target
	dns, err := d.client.Deployments(target.Namespace).Get(ctx, target.Deployment, metav1.GetOptions{})
	if isRefusal(err) || !m.Availability.DisruptionBudget {
		return nil // The plan has the words for that.
	} else if err != nil {
		return err
	}
	selector := metav1.FormatLabelSelector(dns.Spec.Selector)
	remedy := "set the value selector to that Deployment's matchLabels"
	if len(dns.Spec.Selector.MatchExpressions) > 0 {
		remedy = "the chart knows only matchLabels, so turn availability.disruption-budget off"
	} else if selector == d.selector {
		return nil
	}
	return finding.ManifestRefused.New(fmt.Sprintf("%s selects %s, and the chart was told %s", target, selector, d.selector), remedy)
}

func (d *deployer) notInForce(cause, remedy string) finding.Finding {
	instead := "DNS is not managed"
	if in, _ := d.store.Intent(); in.Sizing != nil {
		instead = "the last good one holds"
	}
	return finding.ManifestRefused.New(fmt.Sprintf("the manifest in ConfigMap %s/%s is refused, and %s: %s", d.namespace(), d.ManifestName(), instead, cause), remedy)
}

// refuse reports a refusal once. The pods give the Event one name for one version of the ConfigMap, so there is one for them all.
func (d *deployer) refuse(ctx context.Context, version string, why finding.Finding) {
	why = reword(why)
	if before := d.refusal.Swap(&why); before != nil && *before == why {
		return
	}
	d.log.Warn(why.Message, "code", why.Code, "remedy", why.Remedy)
	event := kube.Event{ID: version + why.Error(), Time: time.Now(), Reason: "ManifestRefused", Message: why.Error(), Warning: true}
	if err := d.events.record(ctx, event); err != nil {
		d.log.Warn("an Event was lost", "error", err)
	}
}
