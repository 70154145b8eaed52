package jujusim

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
)

// hook is one run of dispatch, with the writes that wait for it to succeed.
type hook struct {
	*Model
	unit  *Unit
	event event

	unitBag, applicationBag, agentBag, state map[string]string
	secrets                                  map[string]secret
	granted, wroteApplicationBag             bool
	action                                   *Action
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
	require.Contains(m.t, u.charm.actions, name)
	params, err := withDefaults(u.charm.actions[name].Params, params)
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
		unitBag: copyOf(u.bag.values), applicationBag: copyOf(m.bag.values), agentBag: copyOf(u.AgentData), state: copyOf(u.state),
	}
	defer m.Hold(u)()
	dir, err := os.MkdirTemp(filepath.Dir(m.charm.dir), "hook") // short enough for a socket
	require.NoError(m.t, err)
	defer os.RemoveAll(dir)
	agent, err := net.Listen("unix", filepath.Join(dir, "agent"))
	require.NoError(m.t, err)

	cmd := exec.CommandContext(m.t.Context(), filepath.Join(u.charm.dir, "dispatch"))
	cmd.Dir = u.charm.dir
	// The PATH holds stand-ins alone, so a hook can reach none of this machine's programs.
	cmd.Env = append(u.Machine.Env(),
		"PATH="+u.charm.tools,
		"TMPDIR="+dir,
		"JUJU_AGENT_SOCKET_ADDRESS="+agent.Addr().String(),
		"JUJU_DISPATCH_PATH="+path,
		"JUJU_UNIT_NAME="+u.Name,
		"JUJU_PRINCIPAL_UNIT="+u.principal,
		"JUJU_MODEL_NAME="+ModelName,
		"JUJU_MODEL_UUID="+ModelUUID,
	)
	if strings.HasPrefix(e.name, agentEndpoint) {
		cmd.Env = append(cmd.Env, "JUJU_RELATION_ID="+agentRelation)
	}
	if e.remote != nil {
		cmd.Env = append(cmd.Env, "JUJU_REMOTE_UNIT="+e.remote.Name)
	}
	if e.departing != nil {
		cmd.Env = append(cmd.Env, "JUJU_DEPARTING_UNIT="+e.departing.Name)
	}

	m.note("%s runs %s", u.Name, path)
	// The agent stays on the test's goroutine, since an overlapping hook may fail the test.
	var output []byte
	ended := make(chan error, 1)
	go func() {
		var err error
		output, err = cmd.CombinedOutput()
		ended <- errors.Join(err, agent.Close())
	}()
	h.serve(agent)
	err = <-ended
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
		h.overlap(h.unit, call)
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
	if h.wroteApplicationBag {
		h.bag.set(h.applicationBag)
	}
	h.unit.state, h.unit.AgentData = h.state, h.agentBag
	h.storeSecrets()
	fmt.Fprintln(&h.exposed, h.unitBag, h.applicationBag, h.agentBag)
}

// storeSecrets leaves the other units' secrets as they are now.
func (h *hook) storeSecrets() {
	maps.DeleteFunc(h.Model.secrets, func(_ string, s secret) bool { return h.owns(s) })
	for id, s := range h.secrets {
		if h.owns(s) {
			h.Model.secrets[id] = s
		}
	}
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
