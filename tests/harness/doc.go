// Package harness runs real dnsfloor daemons and a real Kubernetes control
// plane on loopback, without root, for the tests, the demo and the benchmarks.
//
// A [Sandbox] owns everything that is started in it. A [ControlPlane] is costly
// to start, so tests share one, each in a [Site] of its own. Functions that take
// a context return errors; those that take a [testing.TB] fail the test.
package harness
