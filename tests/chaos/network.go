package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// gateway is the router, as the members know it.
const gateway = "127.0.0.2"

// network routes between the members, each in a namespace of its own, and the
// control plane in this one. The addresses are the sandbox's loopback ones.
type network struct {
	sandbox *harness.Sandbox
	tables  atomic.Int64
}

// flow is the packets from one address to another.
type flow struct{ from, to netip.Addr }

func (n *network) start(ctx context.Context) error {
	if err := n.shell(ctx, nil, `echo 1 >/proc/sys/net/ipv4/ip_forward`); err != nil {
		return errors.Join(harness.ErrNoNamespaces, err)
	}
	return nil
}

// attach makes a machine with an address, and returns the command that runs another on it.
func (n *network) attach(ctx context.Context, name string, address netip.Addr) (launcher []string, err error) {
	// The namespace lasts as long as this process, and so outlives a killed daemon.
	holder, err := n.sandbox.Start(name+"-machine", nil, "unshare", "--net", "sleep", "infinity")
	if err != nil {
		return nil, err
	}
	namespace := fmt.Sprintf("/proc/%d/ns/net", holder.PID())
	if err := harness.Until(ctx, func(context.Context) error { return differs(namespace, "/proc/self/ns/net") }); err != nil {
		return nil, err
	}
	launcher = []string{"nsenter", "--net=" + namespace}

	if err := n.shell(ctx, nil, `
		ip link add $1 type veth peer name eth0 netns $3
		echo 1 >/proc/sys/net/ipv4/conf/$1/route_localnet
		ip link set $1 up
		ip route add table local $2 dev $1 src $4`, name, address.String(), strconv.Itoa(holder.PID()), gateway); err != nil {
		return nil, err
	}
	return launcher, n.shell(ctx, launcher, `
		ip link set lo up
		ip address delete 127.0.0.1/8 dev lo
		echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet
		ip address add $1/32 dev eth0 scope global
		ip link set eth0 up
		ip route add 127.0.0.0/8 via $2 dev eth0 onlink src $1`, address.String(), gateway)
}

func differs(link, other string) error {
	a, errA := os.Readlink(link)
	b, errB := os.Readlink(other)
	if errA == nil && a == b {
		return fmt.Errorf("%s is still %s", link, other)
	}
	return errors.Join(errA, errB)
}

// cut drops the flows' packets without a word, until it is healed. Cuts may overlap.
func (n *network) cut(ctx context.Context, flows []flow) (heal func(context.Context) error, err error) {
	pairs := make([]string, len(flows))
	for i, f := range flows {
		pairs[i] = fmt.Sprintf("%s . %s", f.from, f.to)
	}
	table := fmt.Sprint("ip cut", n.tables.Add(1))
	rule := "ip saddr . ip daddr { " + strings.Join(pairs, ", ") + " } drop"
	heal = func(ctx context.Context) error { return n.shell(ctx, nil, `nft delete table $1`, table) }
	return heal, n.shell(ctx, nil, `nft "table $1 {
		chain arriving { type filter hook prerouting priority 0; $2; }
		chain leaving { type filter hook output priority 0; $2; }
	}"`, table, rule)
}

func (n *network) shell(ctx context.Context, launcher []string, script string, args ...string) error {
	argv := slices.Concat(launcher, []string{"sh", "-ec", script, "sh"}, args)
	return harness.Succeeded(n.sandbox.Exec(ctx, argv[0], harness.Command{Args: argv[1:]}))
}
