package cpa

import (
	"errors"
	"fmt"
	"io"

	"github.com/dnsfloor/dnsfloor/internal/manifest"
)

// object is the part of a saved ConfigMap, or of a List of objects, that an import needs.
type object struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Data     map[string]string
	Items    []object
}

// FromFile imports the autoscaler's ConfigMap as kubectl saves it: in YAML or JSON,
// alone or among other objects.
func FromFile(r io.Reader) (Import, error) {
	documents, err := manifest.Documents(r)
	if err != nil {
		return Import{}, err
	}
	var found []object
	for _, document := range documents {
		var saved object
		if document.Decode(&saved) != nil {
			return Import{}, fmt.Errorf(`line %d: this is not a Kubernetes object as "kubectl get -o yaml" saves one`, document.Line)
		}
		for _, candidate := range append(saved.Items, saved) {
			if candidate.holdsParams() {
				found = append(found, candidate)
			}
		}
	}
	switch {
	case len(found) == 0:
		return Import{}, errors.New(`the file has no ConfigMap with the key linear or ladder; save the one that the autoscaler's --configmap names, with "kubectl get configmap NAME -o yaml"`)
	case len(found) > 1:
		return Import{}, fmt.Errorf("the file has the ConfigMaps of several autoscalers, among them %.80q and %.80q; save only the one for DNS",
			found[0].Metadata.Name, found[1].Metadata.Name)
	}

	im, err := convert(found[0].Data)
	if err != nil {
		return Import{}, err
	}
	// The autoscaler keeps its ConfigMap beside its target.
	if namespace := found[0].Metadata.Namespace; namespace != "" {
		im.Manifest.DNS.Namespace = namespace
	}
	im.note("A ConfigMap does not hold the autoscaler's flags. If it runs with --nodelabels, put them in policy.node-selector.")
	return im.checked()
}

func (o object) holdsParams() bool {
	_, linear := o.Data[linearMode]
	_, ladder := o.Data[ladderMode]
	// The items of a ConfigMapList have no kind.
	return (o.Kind == "ConfigMap" || o.Kind == "") && (linear || ladder)
}
