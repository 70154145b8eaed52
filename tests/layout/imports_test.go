// Package layout tests the shape of the source tree.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const internal = "github.com/dnsfloor/dnsfloor/internal/"

// tier returns how far down the list a path under internal/ stands. A package
// may import its own tier and those below; one that is not listed shares its parent's.
func tier(t *testing.T, path string) int {
	t.Helper()
	tiers := [][]string{
		{"cli"},
		{"daemon", "pod"},
		{"server"},
		{"controller", "cluster"},
		{"api", "rpc", "kube", "probe", "cluster/store", "cluster/trust"},
		{"plan"},
		{"intent", "plan/nodecache"},
		{"finding"},
		{"intent/manifest"},
		{"plan/policy"},
		{"notify", "english", "count", "stranger"},
	}
	for name := path; name != "."; name = filepath.Dir(name) {
		if index := slices.IndexFunc(tiers, func(names []string) bool { return slices.Contains(names, name) }); index >= 0 {
			return index
		}
	}
	require.FailNow(t, "no tier", "give internal/%s one here", path)
	return 0
}

func TestImportsPointDown(t *testing.T) {
	const root = "../../internal"
	checked := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), root+"/"+path, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), internal); ours {
				checked++
				assert.LessOrEqual(t, tier(t, path), tier(t, imported), "internal/%s imports %s, which stands above it", path, imported)
			}
		}
		return nil
	})
	require.NoError(t, err)
	assert.Positive(t, checked, "found no import to check")
}

// Standing lower is not enough for these: they must not depend on the others at all, even through a third.
func TestSomePackagesStayApart(t *testing.T) {
	for name, others := range map[string][]string{
		"cli":            {internal + "cluster", internal + "cluster/store", "cgo"},
		"pod":            {internal + "cluster", internal + "cluster/store", "cgo"},
		"server":         {internal + "cluster", internal + "cluster/store", "cgo"},
		"controller":     {internal + "cluster", internal + "cluster/store", "cgo"},
		"api":            {internal + "plan", internal + "kube"},
		"cluster":        {internal + "plan", internal + "kube", internal + "controller"},
		"cluster/store":  {internal + "plan"},
		"cluster/backup": {internal + "plan", internal + "cluster/store"},
	} {
		output, err := exec.CommandContext(t.Context(), "go", "-C", "../..", "list", "-deps",
			"-f", "{{.ImportPath}} {{if and .CgoFiles (not .Standard)}}cgo{{end}}", internal+name).CombinedOutput()
		require.NoError(t, err, "%s", output)
		for _, other := range others {
			assert.NotContains(t, strings.Fields(string(output)), other, "internal/%s", name)
		}
	}
}
