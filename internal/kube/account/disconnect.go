package account

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/dnsfloor/dnsfloor/internal/intent"
)

// Disconnect revokes every token of the dnsfloor cluster, and removes all that
// Connect made, and the Lease. The intent needs no credential, and of one only the connection.
func Disconnect(ctx context.Context, config *rest.Config, in intent.Intent) error {
	o, err := discover(ctx, config)
	if err != nil {
		return err
	}
	if err := o.checkRights(ctx, "remove dnsfloor's account", o.rightsOverKinds("list", "delete")); err != nil {
		return err
	}
	// With the wrong context this would report success and leave the token valid.
	elsewhere, err := o.isElsewhere(ctx, in)
	if err != nil {
		return err
	}
	if elsewhere {
		return fmt.Errorf("cannot find dnsfloor's account at %s: it was made at %s, in another Kubernetes cluster; choose that one with --kubeconfig or --context",
			config.Host, in.Credential.Server)
	}
	if target, known := targetOf(in); known {
		if err := CheckNotLeftBehind(ctx, config, in, target); errors.Is(err, ErrRecovered) {
			return fmt.Errorf("cannot remove dnsfloor's account: %w", err)
		} else if err != nil {
			return err
		}
	}
	return o.removeAll(ctx, in.Cluster)
}

func targetOf(in intent.Intent) (intent.Target, bool) {
	switch {
	case in.Credential != nil:
		return in.Credential.Target, true
	case in.Sizing != nil:
		return in.Sizing.Target, true
	}
	return intent.Target{}, false
}

// removeAll lists again after it has deleted. A daemon may have made its Lease
// meanwhile, or a Connect may have granted rights under the policy that has just gone.
func (o operator) removeAll(ctx context.Context, cluster string) error {
	const passes = 5
	for pass := 0; ; pass++ {
		found, err := o.inventory(ctx, cluster)
		if err != nil || len(found) == 0 {
			return err
		}
		refs := slices.Collect(maps.Keys(found))
		if pass == passes {
			return fmt.Errorf("cannot delete %s: it is still there; see whether it has a finalizer, or a connect is running", refs[0])
		}
		if err := o.remove(ctx, refs); err != nil {
			return err
		}
	}
}
