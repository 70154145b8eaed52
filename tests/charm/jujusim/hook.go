package jujusim

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/stretchr/testify/require"
)

// hook is one run of dispatch, with the writes that wait for it to succeed.
type hook struct {
	*Model
	unit  *Unit
	event event

	unitBag, applicationBag, state map[string]string
	secrets                        map[string]secret
	granted                        bool
	action                         *Action
}

// Action is the outcome of an action.
type Action struct {
	Results map[string]string
	// Failure is empty if the action succeeded.
	Failure string

	params map[string]any
}

// Run is "juju run".
func (m *Model) Run(u *Unit, name string, params map[string]any) Action {
	m.t.Helper()
	require.Contains(m.t, m.charm.actions, name)
	params, err := withDefaults(m.charm.actions[name].Params, params)
	require.NoError(m.t, err)
	action := Action{Results: map[string]string{}, params: params}
	m.dispatch(u, "actions/"+name, event{}, &action).commit()
	return action
}

// dispatch runs the charm, which must succeed.
func (m *Model) dispatch(u *Unit, path string, e event, action *Action) *hook {
	m.t.Helper()
	h := &hook{
		Model: m, unit: u, event: e, action: action, secrets: maps.Clone(m.secrets),
		unitBag: copyOf(u.bag.values), applicationBag: copyOf(m.bag.values), state: copyOf(u.state),
	}
	dir, err := os.MkdirTemp(filepath.Dir(m.charm.dir), "hook") // short enough for a socket
	require.NoError(m.t, err)
	defer os.RemoveAll(dir)
	agent, err := net.Listen("unix", filepath.Join(dir, "agent"))
	require.NoError(m.t, err)

	cmd := exec.CommandContext(m.t.Context(), filepath.Join(m.charm.dir, "dispatch"))
	cmd.Dir = m.charm.dir
	// The PATH holds stand-ins alone, so a hook can reach none of this machine's programs.
	cmd.Env = []string{
		"PATH=" + m.charm.tools,
		"TMPDIR=" + dir,
		"JUJU_AGENT_SOCKET_ADDRESS=" + agent.Addr().String(),
		"JUJU_DISPATCH_PATH=" + path,
		"JUJU_UNIT_NAME=" + u.Name,
		"JUJU_PRINCIPAL_UNIT=" + u.principal,
	}
	if e.remote != nil {
		cmd.Env = append(cmd.Env, "JUJU_REMOTE_UNIT="+e.remote.Name)
	}
	if e.departing != nil {
		cmd.Env = append(cmd.Env, "JUJU_DEPARTING_UNIT="+e.departing.Name)
	}

	m.note("%s runs %s", u.Name, path)
	var serving sync.WaitGroup
	serving.Go(func() { h.serve(agent) })
	output, err := cmd.CombinedOutput()
	require.NoError(m.t, agent.Close())
	serving.Wait()
	m.exposed.Write(output)
	m.note("  %s: %s", u.Level, u.Message)

	require.NoError(m.t, err, "%s failed %s: %s", u.Name, path, output)
	leftovers, _ := os.ReadDir(dir)
	require.Empty(m.t, leftovers, "%s left temporary files", path)
	return h
}

func (h *hook) serve(agent net.Listener) {
	for {
		conn, err := agent.Accept()
		if err != nil {
			return
		}
		var call Call
		if json.NewDecoder(conn).Decode(&call) == nil {
			fmt.Fprintln(&h.exposed, call.Program, call.Args)
			_ = json.NewEncoder(conn).Encode(h.answer(call)) // The relay reports a lost answer.
		}
		_ = conn.Close()
	}
}

func (h *hook) answer(call Call) Answer {
	tool, found := hookTools[call.Program]
	if !found {
		return h.unit.Machine.Run(call)
	}
	stdout, err := h.runTool(tool, call)
	if err != nil {
		return Answer{Stderr: "ERROR " + err.Error() + "\n", Code: 1}
	}
	return Answer{Stdout: stdout}
}

func (h *hook) commit() {
	h.unit.bag.set(h.unitBag)
	h.bag.set(h.applicationBag)
	h.unit.state, h.Model.secrets = h.state, h.secrets
	fmt.Fprintln(&h.exposed, h.unitBag, h.applicationBag)
}

func (b *bag) set(values map[string]string) {
	if !maps.Equal(b.values, values) {
		b.values = values
		b.version++
	}
}

func copyOf(values map[string]string) map[string]string {
	return maps.Collect(maps.All(values))
}
