package jujusim

import (
	"archive/zip"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"
)

// Charm is a packed charm, unpacked and ready to run.
type Charm struct {
	dir, tools string
	metadata   struct {
		Name        string
		Subordinate bool
		Requires    map[string]struct{ Interface, Scope string }
		Provides    map[string]struct{ Interface string }
		Peers       map[string]struct{ Interface string }
		Resources   map[string]struct{ Type string }
	}
	config  struct{ Options map[string]setting }
	actions map[string]struct{ Params map[string]setting }
}

type setting struct{ Default any }

// Unpack unpacks a .charm file under dir. relay is the built program of that
// name, and programs are those that a [Machine] has.
func Unpack(file, dir, relay string, programs ...string) (*Charm, error) {
	c := &Charm{dir: filepath.Join(dir, "charm"), tools: filepath.Join(dir, "tools")}
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	err = errors.Join(os.CopyFS(c.dir, archive), os.Mkdir(c.tools, 0o700),
		c.read("metadata.yaml", &c.metadata), c.read("config.yaml", &c.config), c.read("actions.yaml", &c.actions))
	for _, name := range slices.AppendSeq(programs, maps.Keys(hookTools)) {
		err = errors.Join(err, os.Symlink(relay, filepath.Join(c.tools, name)))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot unpack %s: %w", file, err)
	}

	_, hasPeers := c.metadata.Peers[peerEndpoint]
	if !c.metadata.Subordinate || c.metadata.Requires[principalEndpoint].Scope != "container" || !hasPeers {
		return nil, fmt.Errorf("cannot simulate %s: it is not a subordinate on %s with %s", file, principalEndpoint, peerEndpoint)
	}
	return c, nil
}

func (c *Charm) read(name string, into any) error {
	text, err := os.ReadFile(filepath.Join(c.dir, name))
	if err != nil {
		return err
	}
	return yaml.Unmarshal(text, into)
}

// withDefaults fills in what values leaves out, and refuses what is not declared.
func withDefaults(declared map[string]setting, values map[string]any) (map[string]any, error) {
	all := map[string]any{}
	for name, setting := range declared {
		if setting.Default != nil {
			all[name] = setting.Default
		}
	}
	for name, value := range values {
		if _, known := declared[name]; !known {
			return nil, fmt.Errorf("the charm does not declare %q", name)
		}
		all[name] = value
	}
	return all, nil
}
