// Package e2e tests the dnsfloor binary on real dqlite and a real Kubernetes.
package e2e

import (
	"fmt"
	"os"
	"testing"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

var shared harness.Shared

func TestMain(m *testing.M) {
	code := m.Run()
	if err := shared.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}
