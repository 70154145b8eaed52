package charm

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/tests/charm/jujusim"
	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// machine has a host name and a stand-in for snapd, which runs a real daemon.
type machine struct {
	*harness.Daemon
	cloud *cloud

	installed bool
	// installs lists the arguments of each install and refresh.
	installs []string
}

func (m *machine) Address() string {
	host, _, _ := net.SplitHostPort(m.Daemon.Address)
	return host
}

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

func (m *machine) install(args []string) error {
	m.installs = append(m.installs, strings.Join(args, " "))
	return m.restart()
}

func (m *machine) set(settings []string) error {
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "--"+setting)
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
