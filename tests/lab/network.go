package lab

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// The lab's own namespace is the switch that joins the nodes.
const (
	hubIP        = "10.99.0.1"
	serviceRange = "10.96.0.0/16"
	apiServiceIP = "10.96.0.1"
)

// clientIP is where queries come from. It is among the last node's pods, so that a firewall can tell it from a member.
func (l *Lab) clientIP() string { return strings.TrimSuffix(l.client().PodRange, "0/24") + "254" }

func (l *Lab) wire(ctx context.Context) error {
	commands := []string{
		"ip link set lo up",
		"ip link add switch type bridge",
		"ip address add " + hubIP + "/24 dev switch",
		"ip link set switch up",
	}
	for _, n := range l.Nodes {
		inside := "ip -netns " + n.Name
		commands = append(commands,
			"ip netns add "+n.Name,
			"ip link add "+n.Name+" type veth peer name eth0 netns "+n.Name,
			"ip link set "+n.Name+" master switch up",
			"ip route add "+n.PodRange+" via "+n.IP,
			inside+" link set lo up",
			inside+" address add "+n.IP+"/24 dev eth0",
			inside+" link set eth0 up",
			// A socket needs some route before kube-proxy's rules get to see its packet.
			inside+" route add "+serviceRange+" dev eth0",
		)
		for _, other := range l.Nodes {
			if other != n {
				commands = append(commands, inside+" route add "+other.PodRange+" via "+other.IP)
			}
		}
	}
	return runAll(ctx, append(commands, "ip -netns "+l.client().Name+" address add "+l.clientIP()+"/32 dev lo")...)
}

// Cut pulls the node's cable. To everyone else, it has died without a word.
func (n *Node) Cut(ctx context.Context) error { return Cut(ctx, n) }

// Cut pulls the cables of several nodes at once.
func Cut(ctx context.Context, nodes ...*Node) error {
	return each(ctx, nodes, func(n *Node, ctx context.Context) error { return runAll(ctx, "ip link set "+n.Name+" down") })
}

// Reconnect undoes Cut.
func (n *Node) Reconnect(ctx context.Context) error { return runAll(ctx, "ip link set "+n.Name+" up") }

func (n *Node) namespace() string { return "/run/netns/" + n.Name }

// enter returns the command that runs another on the node.
func (n *Node) enter(argv ...string) []string {
	return append([]string{"nsenter", "--net=" + n.namespace()}, argv...)
}

// within runs f on the node: the sockets that it opens are the node's. The thread comes back
// afterwards, because if it ended, the kernel would kill any program that it had started before.
func (n *Node) within(f func() error) error {
	runtime.LockOSThread()
	home, err := os.Open("/proc/thread-self/ns/net")
	if err != nil {
		return err
	}
	defer home.Close()
	node, err := os.Open(n.namespace())
	if err != nil {
		return err
	}
	defer node.Close()
	if err := unix.Setns(int(node.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("cannot enter %s: %w", n.Name, err)
	}
	result := f()
	if err := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("cannot leave %s: %w", n.Name, err)
	}
	runtime.UnlockOSThread()
	return result
}
