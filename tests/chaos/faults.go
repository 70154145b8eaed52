package chaos

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dnsfloor/dnsfloor/tests/chaos/check"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// foreignFloor is above any floor that the clients can call for.
const foreignFloor = 30

// remedy ends a fault.
type remedy = func(context.Context) error

func nothingToHeal(context.Context) error { return nil }

func (r *rig) inflict(ctx context.Context, f fault, victim *member) (remedy, error) {
	server := r.APIServers[0]
	switch f.kind {
	case kill:
		victim.Kill()
		return victim.start, nil
	case stop:
		return victim.start, victim.Stop(ctx)
	case freeze:
		return frozen(victim.Process), nil
	case restartAPI:
		server.Kill()
		return nothingToHeal, r.restartAPI(ctx)
	case restoreEtcd:
		server.Kill()
		r.restores[len(r.restores)-1].Restored = time.Now()
		return nothingToHeal, errors.Join(r.RestoreEtcd(ctx, r.etcd), r.restartAPI(ctx), r.RestartControllers(ctx))
	case freezeAPI:
		return frozen(server.Process), nil
	case lowerHPA:
		return nothingToHeal, r.editHPA(ctx, minReplicas(1))
	case raiseHPA:
		return func(ctx context.Context) error { return r.editHPA(ctx, minReplicas(1)) }, r.editHPA(ctx, minReplicas(foreignFloor))
	case eraseHPA:
		return nothingToHeal, r.editHPA(ctx, `{"metadata": {"annotations": null}, "spec": {"minReplicas": 1}}`)
	case replaceHPA:
		return r.deleteHPA(ctx)
	default:
		return r.network.cut(ctx, r.flows(f, victim))
	}
}

// restartAPI tries twice, since on a busy machine an API server can give up on its own start.
func (r *rig) restartAPI(ctx context.Context) error {
	server := r.APIServers[0]
	if server.Start(ctx) == nil {
		return nil
	}
	server.Kill()
	return server.Start(ctx)
}

func frozen(p *harness.Process) remedy {
	p.Freeze()
	return func(context.Context) error {
		p.Thaw()
		return nil
	}
}

// flows returns what a partition drops.
func (r *rig) flows(f fault, victim *member) []flow {
	server := r.APIServers[0].Address.Addr()
	inside, outside := []*member{victim}, r.others(victim)
	switch f.kind {
	case cutAPI:
		return []flow{{victim.ip, server}, {server, victim.ip}}
	case cutAPIReplies:
		return []flow{{server, victim.ip}}
	case cutPair:
		outside = outside[f.partner : f.partner+1]
	case split:
		if len(r.members) >= 5 {
			inside = append(inside, outside[f.partner])
			outside = slices.Delete(outside, f.partner, f.partner+1)
		}
	default:
	}
	var flows []flow
	for _, in := range inside {
		for _, out := range outside {
			if f.kind != deafen {
				flows = append(flows, flow{in.ip, out.ip})
			}
			if f.kind != mute {
				flows = append(flows, flow{out.ip, in.ip})
			}
		}
	}
	return flows
}

// deleteHPA's remedy creates the HPA as its chart would, knowing nothing of dnsfloor.
func (r *rig) deleteHPA(ctx context.Context) (remedy, error) {
	hpas := r.Client.AutoscalingV2().HorizontalPodAutoscalers(r.Namespace)
	// A request may have worked although its API server died before it could answer.
	until := func(ctx context.Context, done func(error) bool, request func(context.Context) error) error {
		return harness.Until(ctx, func(ctx context.Context) error {
			if err := request(ctx); !done(err) {
				return err
			}
			return nil
		})
	}
	create := func(ctx context.Context) error {
		return until(ctx, apierrors.IsAlreadyExists, func(ctx context.Context) error {
			_, err := hpas.Create(ctx, harness.NewHPA(), metav1.CreateOptions{FieldManager: "vandal"})
			return err
		})
	}
	return create, until(ctx, apierrors.IsNotFound, func(ctx context.Context) error {
		return hpas.Delete(ctx, harness.HPAName, metav1.DeleteOptions{})
	})
}

// backUpEtcd takes the snapshot that restoreEtcd goes back to.
func (r *rig) backUpEtcd(ctx context.Context) (err error) {
	r.restores = append(r.restores, check.Restore{Taken: time.Now()})
	r.etcd, err = r.SnapshotEtcd(ctx)
	return err
}

// alive fails if a daemon has ended without a reason.
func (r *rig) alive(ctx context.Context) (err error) {
	for _, m := range r.members {
		err = errors.Join(err, m.alive(ctx))
	}
	return err
}
