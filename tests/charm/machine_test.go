package charm

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/tests/charm/jujusim"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// machine has a host name and a stand-in for snapd, which runs a real daemon.
type machine struct {
	*harness.Daemon
	cloud *cloud

	addresses []jujusim.Address
	// root stands for "/", where the charm looks for sockets and a kubeconfig.
	root string
	// loopback stands for 127.0.0.1, which machines do not share.
	loopback string
	// offline machines cannot reach the store, and have only the other snaps that are listed.
	offline    bool
	otherSnaps []string
	// asserted lists the assertions that have been added.
	asserted []string

	installed bool
	// installs lists the arguments of each install and refresh.
	installs []string
}

func (c *cloud) newMachine(host string) *machine {
	m := &machine{Daemon: c.sandbox.NewDaemon(host), cloud: c, root: filepath.Join(c.sandbox.Dir, host+"-root")}
	m.loopback = c.sandbox.NewAddress().String()
	m.addAddress("eth0", jujusim.DefaultSpace, 24)
	return m
}

func (m *machine) addAddress(device, space string, bits int) string {
	ip := m.cloud.sandbox.NewAddress()
	m.addresses = append(m.addresses, jujusim.Address{Interface: device, IP: ip.String(), CIDR: netip.PrefixFrom(ip, bits).Masked().String(), Space: space})
	return ip.String()
}

func (m *machine) Addresses() []jujusim.Address { return m.addresses }

func (m *machine) Env() []string { return []string{"DNSFLOOR_MACHINE_ROOT=" + m.root} }

func (m *machine) Run(call jujusim.Call) jujusim.Answer {
	if call.Program == "hostname" {
		return jujusim.Answer{Stdout: strings.ToUpper(m.Name) + "\n"}
	}
	answer, err := m.snap(call.Args, call.Stdin)
	if err != nil {
		return jujusim.Answer{Stderr: fmt.Sprintf("error: %v\n", err), Code: 1}
	}
	return answer
}

func (m *machine) snap(args []string, stdin string) (answer jujusim.Answer, err error) {
	switch verb := args[0]; {
	case verb == "list" && slices.Contains(m.otherSnaps, args[1]):
	case verb == "ack":
		var text []byte
		text, err = os.ReadFile(args[1])
		m.asserted = append(m.asserted, string(text))
	case verb == "install" && filepath.IsAbs(args[1]):
		err = m.installSigned(args[1])
	case verb != "install" && !m.installed:
		err = fmt.Errorf("snap %q is not installed", "dnsfloor")
	case verb == "install" && args[1] == "--dangerous":
		if _, err = os.Stat(args[2]); err == nil {
			err = m.install(args)
		}
	case !slices.Contains(args, "dnsfloor"):
		err = fmt.Errorf("no such snap in %q", args)
	case verb == "install" || verb == "refresh":
		err = m.install(args)
	case verb == "set":
		err = m.set(args[2:])
	case verb == "remove":
		m.installed = false
		if err = m.Stop(m.cloud.t.Context()); err == nil {
			err = os.RemoveAll(m.StateDir)
		}
	case verb == "run":
		return m.dnsfloor(args[2:], stdin)
	case verb != "list":
		err = fmt.Errorf("unknown command %q", verb)
	}
	return answer, err
}

// installSigned takes a file that holds its snap's name, and needs an assertion that holds the same.
func (m *machine) installSigned(file string) error {
	name, err := os.ReadFile(file)
	if err == nil && !slices.Contains(m.asserted, string(name)) {
		err = fmt.Errorf("cannot find signatures with metadata for snap %q", file)
	}
	if err == nil {
		m.otherSnaps, m.installs = append(m.otherSnaps, string(name)), append(m.installs, "install "+string(name))
	}
	return err
}

func (m *machine) install(args []string) error {
	if m.offline && !slices.Contains(m.otherSnaps, "core24") {
		return errors.New(`cannot install snap base "core24": network is unreachable`)
	}
	m.installs = append(m.installs, strings.Join(args, " "))
	return m.restart()
}

func (m *machine) set(settings []string) error {
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "--"+strings.Replace(setting, "=127.0.0.1:", "="+m.loopback+":", 1))
	}
	// The configure hook refuses what the daemon does.
	answer, err := m.dnsfloor(slices.Concat([]string{"daemon"}, flags, []string{"--help"}), "")
	if err != nil || answer.Code != 0 {
		return fmt.Errorf("cannot perform the following tasks:\n- Run configure hook (%s)", answer.Stderr)
	}
	m.Flags = flags
	return m.restart()
}

func (m *machine) restart() error {
	if m.installed {
		if err := m.Stop(m.cloud.t.Context()); err != nil {
			return err
		}
	}
	m.installed = true
	return m.Start(m.cloud.t.Context())
}

func (m *machine) dnsfloor(args []string, stdin string) (jujusim.Answer, error) {
	result, err := m.Exec(m.cloud.t.Context(), harness.Command{Args: args, Stdin: stdin})
	if err == nil && result.Code == 0 {
		command := args[0]
		if command == "cluster" || command == "node" {
			command += " " + args[1]
		}
		m.cloud.succeeded[command]++
		if command == "cluster add" {
			m.cloud.secrets = append(m.cloud.secrets, strings.TrimSpace(result.Stdout))
		}
	}
	return jujusim.Answer{Stdout: result.Stdout, Stderr: result.Stderr, Code: result.Code}, err
}
