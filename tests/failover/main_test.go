//go:build lab

// Package failover tests the loss of a node against a real API server and the real EndpointSlice controller.
// Kubernetes puts no loopback address in a slice, so it runs in a network namespace with no route out.
package failover

import (
	"context"
	"errors"
	"testing"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// plane is shared, and the tests freeze parts of it, so they run one after another.
var plane *harness.ControlPlane

func TestMain(m *testing.M) {
	harness.MainOffline(func(ctx context.Context) (err error) {
		sandbox, err := harness.NewSandbox()
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, sandbox.Close()) }()
		plane, err = sandbox.StartControlPlane(ctx, harness.ControlPlaneOptions{
			OnlyControllers: []string{"endpointslice", "serviceaccount-token"}, SecondAPIServer: true,
			APIServerFlags:         []string{"--service-cluster-ip-range=127.11.0.0/16,fd00:11::/112"},
			ControllerManagerFlags: []string{"--max-endpoints-per-slice=3"},
		})
		if err == nil && m.Run() != 0 {
			err = errors.New("a test failed")
		}
		return err
	})
}
