package jujusim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// tool is a hook tool, as far as the charm uses it.
type tool struct {
	flags []string
	// operands is how many it takes, or -1 for any number.
	operands int
	run      func(*hook, request) (any, error)
}

var hookTools = map[string]tool{
	"action-fail":   {nil, 1, (*hook).actionFail},
	"action-get":    {[]string{"format"}, 0, (*hook).actionGet},
	"action-set":    {nil, -1, (*hook).actionSet},
	"config-get":    {[]string{"format"}, 0, (*hook).configGet},
	"goal-state":    {[]string{"format"}, 0, (*hook).goalState},
	"is-leader":     {[]string{"format"}, 0, (*hook).isLeader},
	"juju-log":      {[]string{"log-level"}, 1, (*hook).log},
	"network-get":   {[]string{"format", "relation", "bind-address"}, 1, (*hook).networkGet},
	"relation-get":  {[]string{"format", "relation", "app"}, 2, (*hook).relationGet},
	"relation-ids":  {[]string{"format"}, 1, (*hook).relationIDs},
	"relation-list": {[]string{"format", "relation"}, 0, (*hook).relationList},
	"relation-set":  {[]string{"relation", "app", "file"}, 0, (*hook).relationSet},
	"resource-get":  {nil, 1, (*hook).resourceGet},
	"secret-add":    {[]string{"owner"}, 1, (*hook).secretAdd},
	"secret-get":    {[]string{"format", "refresh"}, 1, (*hook).secretGet},
	"secret-grant":  {[]string{"relation", "unit"}, 1, (*hook).secretGrant},
	"secret-ids":    {[]string{"format"}, 0, (*hook).secretIDs},
	"secret-remove": {nil, 1, (*hook).secretRemove},
	"state-get":     {[]string{"format"}, 0, (*hook).stateGet},
	"state-set":     {nil, -1, (*hook).stateSet},
	"status-set":    {nil, 2, (*hook).statusSet},
}

// request is a parsed call of a tool.
type request struct {
	*pflag.FlagSet
	stdin string
}

func (r request) flag(name string) string { return r.Lookup(name).Value.String() }

func (h *hook) runTool(t tool, call Call) (string, error) {
	r := request{pflag.NewFlagSet(call.Program, pflag.ContinueOnError), call.Stdin}
	r.SetOutput(io.Discard)
	for _, name := range t.flags {
		switch name {
		case "app", "bind-address", "refresh":
			r.Bool(name, false, "")
		case "relation":
			r.StringP(name, "r", "", "")
		default:
			r.String(name, "", "")
		}
	}
	switch err := r.Parse(call.Args); {
	case err != nil:
		return "", err
	case t.operands >= 0 && r.NArg() != t.operands:
		return "", fmt.Errorf("wrong arguments: %q", r.Args())
	case r.Changed("relation") && !h.unit.isIn(r.flag("relation")):
		return "", errors.New("relation not found")
	case strings.HasPrefix(call.Program, "action-") && h.action == nil:
		return "", errors.New("not running an action")
	}

	result, err := t.run(h, r)
	if err != nil || result == nil {
		return "", err
	}
	if r.Lookup("format") == nil || r.flag("format") != "json" {
		return fmt.Sprintln(result), nil
	}
	encoded, err := json.Marshal(result)
	return string(encoded) + "\n", err
}

func (h *hook) configGet(request) (any, error) {
	return withDefaults(h.unit.charm.config.Options, h.config)
}

func (h *hook) isLeader(request) (any, error)  { return h.leader == h.unit, nil }
func (h *hook) actionGet(request) (any, error) { return h.action.params, nil }

// stateGet answers null, and not an empty object, until something is stored.
func (h *hook) stateGet(request) (any, error) {
	if len(h.state) == 0 {
		return map[string]string(nil), nil
	}
	return h.state, nil
}

func (h *hook) stateSet(r request) (any, error)  { return nil, assign(h.state, r.Args()) }
func (h *hook) actionSet(r request) (any, error) { return nil, assign(h.action.Results, r.Args()) }

func assign(values map[string]string, pairs []string) error {
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return fmt.Errorf("expected key=value, got %q", pair)
		}
		values[key] = value
	}
	return nil
}

func (h *hook) actionFail(r request) (any, error) {
	h.action.Failure = r.Arg(0)
	return nil, nil
}

func (h *hook) log(r request) (any, error) {
	h.note("  logs %q", r.Arg(0))
	return nil, nil
}

// statusSet takes effect at once, whether or not the hook succeeds.
func (h *hook) statusSet(r request) (any, error) {
	if !slices.Contains([]string{"maintenance", "waiting", "blocked", "active"}, r.Arg(0)) {
		return nil, fmt.Errorf("invalid status %q", r.Arg(0))
	}
	h.unit.Level, h.unit.Message = r.Arg(0), r.Arg(1)
	return nil, nil
}

func (h *hook) resourceGet(r request) (any, error) {
	if path := h.resources[r.Arg(0)]; path != "" {
		return path, nil
	}
	return nil, errors.New("could not download resource: not found")
}

func (h *hook) goalState(request) (any, error) {
	type lives = map[string]map[string]string
	statuses := map[life]map[string]string{alive: {"status": "active"}, dying: {"status": "dying"}}

	principals := lives{principalApplication: {"status": "joined"}}
	for _, u := range h.units {
		if u.principalLife != removed {
			principals[u.principal] = statuses[u.principalLife]
		}
	}
	relations := map[string]lives{principalEndpoint: principals}
	// A dying relation goes once the last unit has left it.
	if !h.related && !slices.ContainsFunc(h.Units(), func(u *Unit) bool { return !u.heard.left }) {
		clear(relations)
	}
	// Juju lists only the subordinates of the unit that asks, so a subordinate is not shown even itself.
	return map[string]any{"units": lives{}, "relations": relations}, nil
}
