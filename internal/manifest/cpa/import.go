package cpa

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// Import is a manifest that sizes DNS as an autoscaler does.
type Import struct {
	Manifest manifest.Manifest `json:"manifest"`
	// Notes has a sentence or two for each way in which dnsfloor's count can differ from the autoscaler's.
	Notes []string `json:"notes"`
}

// FromLive imports a running autoscaler that sizes the named Deployment. data is that of its
// ConfigMap, or nil where it has none yet.
func FromLive(flags Flags, deployment string, data map[string]string) (Import, error) {
	if data == nil {
		var err error
		if data, err = flags.defaultData(); err != nil {
			return Import{}, err
		}
	}
	im, err := convert(data)
	if err != nil {
		return Import{}, err
	}
	im.Manifest.DNS.Namespace = cmp.Or(flags.Namespace, im.Manifest.DNS.Namespace)
	im.Manifest.DNS.Deployment = deployment
	im.Manifest.Policy.NodeSelector = flags.NodeLabels
	for _, target := range flags.Targets {
		if target != "deployment/"+deployment {
			im.note("The autoscaler also sizes %q, which dnsfloor will not. Take only DNS out of its --target, and leave it running.", target)
		}
	}
	return im.checked()
}

func (f Flags) defaultData() (map[string]string, error) {
	if f.DefaultParams == "" {
		return nil, fmt.Errorf("the autoscaler has neither its ConfigMap %q nor --default-params, so there is nothing to import", f.ConfigMap)
	}
	var modes map[string]json.RawMessage
	if err := json.Unmarshal([]byte(f.DefaultParams), &modes); err != nil {
		return nil, fmt.Errorf("cannot read the autoscaler's --default-params: %w", err)
	}
	data := map[string]string{}
	for mode, params := range modes {
		data[mode] = string(params)
	}
	return data, nil
}

func convert(data map[string]string) (Import, error) {
	im := Import{Manifest: manifest.Default()}
	// The autoscaler counts every Node, and has none of the terms that its parameters do not name.
	im.Manifest.Policy.Policy, im.Manifest.Policy.NodeSelector = policy.Policy{Min: 1}, ""

	var err error
	switch keys := slices.Sorted(maps.Keys(data)); {
	case slices.Equal(keys, []string{linearMode}):
		err = im.linear(data[linearMode])
	case slices.Equal(keys, []string{ladderMode}):
		err = im.ladder(data[ladderMode])
	default:
		err = fmt.Errorf("the autoscaler's ConfigMap must have one key, linear or ladder, and this has %.40q", keys[:min(len(keys), 5)])
	}
	if err != nil {
		return Import{}, err
	}
	im.note("The autoscaler shrinks DNS at once. dnsfloor first waits for policy.shrink-delay.")
	im.note("Where only one DNS pod fits a node, dnsfloor asks for no more than fit. The autoscaler leaves the rest Pending.")
	im.note("policy.control is off, as the autoscaler has no such term. Remove that line for 3 replicas with several control nodes.")
	return im, nil
}

func (im *Import) note(format string, args ...any) {
	im.Notes = append(im.Notes, fmt.Sprintf(format, args...))
}

// checked passes the manifest through the parser, so that deploy is sure to accept it.
func (im Import) checked() (Import, error) {
	m, err := manifest.Parse(bytes.NewReader(im.Manifest.YAML()))
	if err != nil {
		// The line is that of a file that nobody has seen.
		_, cause, _ := strings.Cut(err.Error(), ": ")
		return Import{}, errors.New("the autoscaler's settings make no valid manifest: " + cmp.Or(cause, err.Error()))
	}
	im.Manifest = m
	return im, nil
}
