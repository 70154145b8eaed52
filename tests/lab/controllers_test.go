//go:build lab

package lab_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dnsfloor/dnsfloor/tests/lab"
)

// A frozen controller manager stands for one that died with the node, and its thaw for the start of the next leader.
func TestDeadNodeLeavesTheServiceWithNoControllerManager(t *testing.T) {
	l, dns, ctx := armedLab(t), lab.ClusterDNS(), t.Context()
	victim, controllers := l.Nodes[0], l.Planes[0].Controllers
	pod := podOn(t, victim)
	fresh, kept := l.SendQueries(ctx, dns, lab.ClusterName), l.SendFromKeptPorts(ctx, dns, lab.ClusterName)

	thaw := fault(t,
		func(context.Context) error { controllers.Freeze(); return nil },
		func(context.Context) error { controllers.Thaw(); return nil })
	fault(t, victim.Cut, victim.Reconnect)
	require.NoError(t, l.AwaitDropped(ctx, dns, pod))
	require.NoError(t, l.AwaitForgotten(ctx, dns, pod))
	dropped := time.Now()
	time.Sleep(2 * time.Second)

	thaw()
	require.NoError(t, l.AwaitControllers(ctx))
	time.Sleep(2 * time.Second)

	for name, traffic := range map[string]*lab.Traffic{"new ports": fresh, "kept ports": kept} {
		queries, err := traffic.Stop()
		require.NoError(t, err)
		lost := lab.Lost(queries)
		require.NotEmpty(t, lost, "%s: the cut had no effect", name)
		assert.Less(t, lost[len(lost)-1].Sent, dropped, "%s: a query was lost after the pod had left the Service", name)
	}
}
