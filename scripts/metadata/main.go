// Metadata writes the files that snapcraft and charmcraft derive from their
// recipes, so that packing without those tools has no second source.
//
//	metadata snap|charm RECIPE FOLDER VERSION
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// document is a YAML mapping, most of which passes through unread.
type document = map[string]any

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 4 || (args[0] != "snap" && args[0] != "charm") {
		return errors.New("usage: metadata snap|charm RECIPE FOLDER VERSION")
	}
	kind, path, folder, version := args[0], args[1], args[2], args[3]
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var recipe document
	if err := yaml.UnmarshalStrict(text, &recipe); err != nil {
		return fmt.Errorf("cannot read %s: %w", path, err)
	}

	files := charmFiles(recipe)
	if kind == "snap" {
		files = snapFiles(recipe, version)
	}
	for name, content := range files {
		if err := write(filepath.Join(folder, name), content); err != nil {
			return err
		}
	}
	return nil
}

func snapFiles(recipe document, version string) map[string]any {
	snap := without(recipe, "adopt-info", "parts", "platforms")
	snap["version"] = version
	snap["architectures"] = []string{runtime.GOARCH}
	snap["environment"] = document{"LD_LIBRARY_PATH": "$SNAP/lib", "PATH": "$SNAP/bin:$PATH"}
	return map[string]any{"meta/snap.yaml": snap}
}

func charmFiles(recipe document) map[string]any {
	metadata := without(recipe, "type", "title", "parts", "platforms", "config", "actions")
	metadata["display-name"] = recipe["title"]

	// A static binary runs on every release that the recipe names for this architecture.
	var bases []document
	platforms, _ := recipe["platforms"].(document)
	for _, platform := range slices.Sorted(maps.Keys(platforms)) {
		base, native := strings.CutSuffix(platform, ":"+runtime.GOARCH)
		if !native {
			continue
		}
		name, channel, _ := strings.Cut(base, "@")
		bases = append(bases, document{"name": name, "channel": channel, "architectures": []string{runtime.GOARCH}})
	}
	return map[string]any{
		"metadata.yaml": metadata,
		"manifest.yaml": document{"bases": bases},
		"config.yaml":   recipe["config"],
		"actions.yaml":  recipe["actions"],
	}
}

func without(d document, keys ...string) document {
	rest := maps.Clone(d)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}

func write(path string, content any) error {
	text, err := yaml.Marshal(content)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
