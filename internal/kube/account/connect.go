package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

const (
	connectTimeout = 5 * time.Minute
	// tidyTimeout bounds what must be done even after an interrupt.
	tidyTimeout = 30 * time.Second
)

// Connect makes an account for the target, or brings it up to date, and passes a
// new token to store. Only when store has succeeded does it revoke older tokens.
//
// On failure it removes what it made, unless store may have kept the token.
// Only the daemon's refusal, an error with a Status() of 400 to 499, rules that out.
func Connect(ctx context.Context, config *rest.Config, cluster string, target plan.Target, store func(plan.Credential) error) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	o, err := discover(ctx, config)
	if err != nil {
		return err
	}
	connection, deployment, err := o.survey(ctx, target)
	if err != nil {
		return err
	}
	before, err := o.inventory(ctx, cluster)
	if err != nil {
		return err
	}
	connection.Account = accountName(cluster, target)
	connection.Secret = connection.Account + "-" + rand.String(6)
	c := connecting{operator: o, before: before, grant: grant{connection, cluster, deployment, o.mutatingVersion}}

	credential, issued, err := c.prepare(ctx)
	if err != nil {
		return c.undo(ctx, err)
	}
	err = store(credential)
	if notKept(err) {
		return c.undo(ctx, err)
	}

	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	settled := o.settleToken(ctx, c.token())
	if err != nil {
		return fmt.Errorf("%w; the daemon may have kept the new token, so none was revoked: run dnsfloor connect again", err)
	}
	if err := cmp.Or(o.remove(ctx, c.superseded(issued)), settled); err != nil {
		return fmt.Errorf("%w; the new token is in use, but an older one may still work: run dnsfloor connect again", err)
	}
	return nil
}

// connecting is one run of Connect.
type connecting struct {
	operator
	grant  grant
	before inventory
}

func (c connecting) token() ref { return ref{secretKind, c.grant.Target.Namespace, c.grant.Secret} }

func (c connecting) wanted() []ref {
	var refs []ref
	for _, object := range slices.Concat(c.grant.confinement(), c.grant.hold(), c.grant.access()) {
		refs = append(refs, object.ref())
	}
	return refs
}

// prepare grants no right until the policy that confines it is in force.
func (c connecting) prepare(ctx context.Context) (credential plan.Credential, issued time.Time, err error) {
	if err := c.apply(ctx, slices.Concat(c.grant.confinement(), c.grant.hold())); err != nil {
		return credential, issued, err
	}
	if err := c.awaitConfinement(ctx, c.grant); err != nil {
		return credential, issued, err
	}
	c.grant.MutatingPolicy = c.holds(ctx, c.grant)
	if err := c.apply(ctx, c.grant.access()); err != nil {
		return credential, issued, err
	}
	token, err := c.issueToken(ctx, c.grant)
	if err != nil {
		return credential, issued, err
	}
	credential, err = c.credential(ctx, c.grant, token)
	return credential, token.CreationTimestamp.Time, err
}

// superseded returns the older tokens, and whatever served an earlier target.
func (c connecting) superseded(now time.Time) []ref {
	keep := append(c.wanted(), ref{leaseKind, c.grant.Target.Namespace, plan.LeaseName(c.grant.cluster)})
	var refs []ref
	for r, meta := range c.before {
		if !slices.Contains(keep, r) && !pending(meta, now) {
			refs = append(refs, r)
		}
	}
	return refs
}

// undo removes what this run made, and returns the cause.
func (c connecting) undo(ctx context.Context, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTimeout)
	defer cancel()
	now, err := c.inventory(ctx, c.grant.cluster)
	if err == nil {
		err = c.remove(ctx, c.madeAlone(now))
	}
	if err != nil {
		return fmt.Errorf("%w; objects labelled %s=%s may be left, which the next connect or disconnect removes", cause, ClusterLabel, c.grant.cluster)
	}
	return cause
}

// madeAlone returns what this run made, less what a Connect that runs beside it relies on.
func (c connecting) madeAlone(now inventory) []ref {
	made := []ref{c.token()}
	for r := range now {
		if _, old := c.before[r]; r.kind == secretKind && r != c.token() && !old {
			return made
		}
	}
	for _, r := range c.wanted() {
		// An account from before keeps the policy and roles that were restored for it.
		if _, old := c.before[r]; old && r.kind == serviceAccountKind {
			return made[:1]
		} else if !old {
			made = append(made, r)
		}
	}
	return made
}

func notKept(err error) bool {
	var refusal interface{ Status() int }
	return errors.As(err, &refusal) && refusal.Status() >= http.StatusBadRequest && refusal.Status() < http.StatusInternalServerError
}

// Disconnect revokes every token of the dnsfloor cluster, and removes all that
// Connect made, and the Lease. The connection may be empty if the daemon has none.
func Disconnect(ctx context.Context, config *rest.Config, cluster string, connection plan.Connection) error {
	o, err := discover(ctx, config)
	if err != nil {
		return err
	}
	if err := o.checkRights(ctx, "remove dnsfloor's account", o.rightsOverKinds("list", "delete")); err != nil {
		return err
	}
	found, err := o.inventory(ctx, cluster)
	if err != nil {
		return err
	}
	// With the wrong context this would report success and leave the token valid.
	if len(found) == 0 && connection.Server != "" && !o.serves(connection.Server) {
		return fmt.Errorf("cannot find dnsfloor's account at %s: it was made at %s; choose that cluster with --kubeconfig or --context",
			config.Host, connection.Server)
	}
	if err := o.remove(ctx, slices.Collect(maps.Keys(found))); err != nil {
		return err
	}
	// A daemon that still runs may have made the Lease after it was listed.
	if connection.Target.Namespace != "" {
		return o.remove(ctx, []ref{{leaseKind, connection.Target.Namespace, plan.LeaseName(cluster)}})
	}
	return nil
}

func (o operator) serves(server string) bool {
	own, _, err := rest.DefaultServerUrlFor(o.config)
	return err == nil && own.String() == server
}
