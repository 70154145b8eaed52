package charm

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/charm/juju"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// config is the application's options, as charmcraft.yaml describes them.
type config struct {
	Manifest       string      `json:"manifest"`
	Roles          string      `json:"roles"`
	Kubeconfig     juju.Secret `json:"kubeconfig"`
	KubeconfigPath string      `json:"kubeconfig-path"`
	Channel        string      `json:"channel"`
	LogLevel       string      `json:"log-level"`
	MetricsAddress string      `json:"metrics-address"`
}

// options is the config, checked.
type options struct {
	config
	manifest manifest.Manifest
	roles    string
	// While either of these is set, neither option is applied.
	badManifest, badRoles error
}

func (c config) parse() options {
	o := options{config: c}
	if strings.TrimSpace(c.Manifest) == "" {
		o.Manifest = "{}"
	}

	var err error
	if o.manifest, err = manifest.Parse(strings.NewReader(o.Manifest)); err != nil {
		o.badManifest = fmt.Errorf("cannot read the manifest option: %w", err)
	}
	roles, err := manifest.ParseRoles([]string{c.Roles})
	if err != nil {
		o.badRoles = fmt.Errorf("cannot read the roles option: %w", err)
	}
	o.roles = manifest.JoinRoles(roles)
	return o
}

func (o options) err() error { return cmp.Or(o.badManifest, o.badRoles) }

// manifestDigest changes with the manifest's meaning, and not with its comments or layout.
func (o options) manifestDigest() string {
	return fmt.Sprintf("%x", sha256.Sum256(o.manifest.YAML()))
}

// manifestNames reports whether the manifest gives a machine its roles, with or without its domain.
func (o options) manifestNames(name string) bool {
	return slices.ContainsFunc(o.manifest.Nodes, func(node manifest.Node) bool {
		return node.Name == name || strings.HasPrefix(node.Name, name+".") || strings.HasPrefix(name, node.Name+".")
	})
}
