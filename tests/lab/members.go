package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// Deploy installs CoreDNS, starts dnsfloor, and waits until that has made DNS safe.
func (l *Lab) Deploy(ctx context.Context) error {
	if err := l.AddClusterDNS(ctx); err != nil {
		return err
	}
	if err := l.StartMembers(ctx); err != nil {
		return err
	}
	l.say("Waiting for a replica on each node, and for failover to be armed")
	return l.AwaitArmed(ctx)
}

// StartMembers runs dnsfloor on each node. The first member bootstraps and
// deploys before the others join, so it leads the database and acts.
func (l *Lab) StartMembers(ctx context.Context) error {
	l.say("Starting dnsfloor on each node")
	first := l.Nodes[0]
	for i, n := range l.Nodes {
		if err := n.startMember(ctx); err != nil {
			return err
		}
		if n != first {
			var flags []string
			if i >= controlNodes {
				flags = []string{"--role", "compute"}
			}
			if err := n.Member.Join(ctx, first.Member, flags...); err != nil {
				return err
			}
			continue
		}
		if err := n.Member.Bootstrap(ctx); err != nil {
			return err
		}
		if err := n.deploy(ctx, true, "--kubeconfig", n.plane.kubeconfig); err != nil {
			return err
		}
		if err := n.AwaitStatus(ctx, "acting", n.Member.Acts); err != nil {
			return err
		}
	}
	return nil
}

// RestartMembers puts the members back as they began: all use the first API server, and the first holds the Lease.
func (l *Lab) RestartMembers(ctx context.Context) error {
	first, others := l.Nodes[0], l.Nodes[1:]
	if err := errors.Join(first.Member.Stop(ctx), first.resumeMember(ctx)); err != nil {
		return err
	}
	// Whoever stops gives up the Lease, and the first is the only one that is left to take it.
	for _, n := range others {
		if err := n.Member.Stop(ctx); err != nil {
			return err
		}
	}
	if err := first.AwaitStatus(ctx, "acting", first.Member.Acts); err != nil {
		return err
	}
	return each(ctx, others, (*Node).resumeMember)
}

func (n *Node) resumeMember(ctx context.Context) error {
	log, err := n.Member.Log()
	n.earlierLog = len(log)
	return errors.Join(err, n.Member.Start(ctx))
}

// CheckMembers fails unless the members are still as they began. A busy machine can make them move.
func (l *Lab) CheckMembers(ctx context.Context) error {
	for _, n := range l.Nodes {
		log, err := n.Member.Log()
		if err != nil {
			return err
		}
		if strings.Contains(log[n.earlierLog:], "moved to another API server") {
			return fmt.Errorf("the member on %s no longer uses the first API server", n.Name)
		}
	}
	first := l.Nodes[0].Member
	status, err := first.Status(ctx)
	if err == nil && !first.Acts(status) {
		return fmt.Errorf("the member on %s holds the Lease, and not the first", status.ActingMember)
	}
	return err
}

// Commands returns the folder that holds dnsfloor-node1 and so on: dnsfloor as run on each node.
func (l *Lab) Commands() string { return filepath.Join(l.Sandbox.Dir, "bin") }

// AddShellCommands adds dnsfloor and lookup to Commands. Both run on the node that queries come from.
func (l *Lab) AddShellCommands() error {
	lookup := l.client().enter("'"+l.busybox()+"'", "nslookup", "-type=a", "-timeout=1", "-retry=1", ClusterName.name, ClusterDNS().IP)
	return errors.Join(l.addCommand("dnsfloor", l.client().Member.Binary), l.addCommand("lookup", lookup...))
}

// addCommand writes a script that passes its arguments on to these words of shell.
func (l *Lab) addCommand(name string, words ...string) error {
	if err := os.MkdirAll(l.Commands(), 0o700); err != nil {
		return err
	}
	script := "#!/bin/sh\nexec " + strings.Join(words, " ") + ` "$@"`
	return os.WriteFile(filepath.Join(l.Commands(), name), []byte(script), 0o700)
}

func (n *Node) startMember(ctx context.Context) error {
	n.Member = n.lab.Sandbox.NewDaemon(n.Name)
	n.Member.Address = n.IP + ":7453"
	n.Member.Flags = []string{"--metrics-address", n.MetricsAddress()}
	n.Member.Binary = filepath.Join(n.lab.Commands(), "dnsfloor-"+n.Name)
	n.Member.Env = []string{"DNSFLOOR_BINARY=" + os.Getenv("DNSFLOOR_BINARY")}
	dnsfloor := n.enter("env", "DNSFLOOR_STATE_DIR="+n.Member.StateDir, `"$DNSFLOOR_BINARY"`)
	if err := n.lab.addCommand("dnsfloor-"+n.Name, dnsfloor...); err != nil {
		return err
	}
	return n.Member.Start(ctx)
}

// MetricsAddress returns where the node's member serves its metrics.
func (n *Node) MetricsAddress() string { return n.IP + ":9453" }

// AwaitStatus waits until the status of the node's member is as described.
func (n *Node) AwaitStatus(ctx context.Context, description string, holds func(api.Status) bool) error {
	return harness.Until(ctx, func(ctx context.Context) error {
		var status api.Status
		if err := n.Member.JSON(ctx, &status, "status"); err != nil {
			return err
		}
		if !holds(status) {
			return fmt.Errorf("%s is not %s: %+v", n.Name, description, status)
		}
		return nil
	})
}

// AwaitArmed waits until the cluster's DNS serves from every node, and failover covers them all.
func (l *Lab) AwaitArmed(ctx context.Context) error {
	if err := l.AwaitServing(ctx, ClusterDNS(), l.Nodes...); err != nil {
		return err
	}
	err := each(ctx, l.Nodes, func(n *Node, ctx context.Context) error {
		return n.AwaitStatus(ctx, "armed", func(s api.Status) bool {
			// Until three vote, the loss of the first would take the database with it.
			voters := slices.DeleteFunc(s.Members, func(m api.Member) bool { return m.Role != "leader" && m.Role != "voter" })
			return s.Serving == len(l.Nodes) && s.Quorum && len(voters) >= 3 && s.Failover == api.Failover{Armed: true}
		})
	})
	if err != nil {
		return err
	}
	// A pod may have been replaced meanwhile, for a fault that has just ended.
	return l.AwaitServing(ctx, ClusterDNS(), l.Nodes...)
}

// SetReplace turns the replacement of pods for their answers on or off.
func (l *Lab) SetReplace(ctx context.Context, replace bool) error {
	return l.client().deploy(ctx, replace)
}

// deploy stores the lab's manifest, which asks for a replica for each node.
func (n *Node) deploy(ctx context.Context, replace bool, flags ...string) error {
	manifest := fmt.Sprintf("availability: {replace: %t}\n", replace)
	if size := len(n.lab.Nodes); size > controlNodes {
		manifest += fmt.Sprintf("policy: {min: %d}\n", size)
	}
	args := append([]string{"deploy", "--no-wait", "--manifest", "-"}, flags...)
	return harness.Succeeded(n.Member.Exec(ctx, harness.Command{Args: args, Stdin: manifest}))
}

// EndWaits keeps one fault from counting against the next.
func (l *Lab) EndWaits(ctx context.Context) error {
	return harness.Succeeded(l.client().Member.Run(ctx, "resume"))
}
