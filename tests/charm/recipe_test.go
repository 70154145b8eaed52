package charm

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

// charmcraft builds in a container that sees only the recipe's folder, and a subordinate needs its principal's platform.
func TestTheRecipeBuildsInAContainerForEachPlatformOfTheK8sCharm(t *testing.T) {
	text, err := os.ReadFile("../../charmcraft.yaml")
	require.NoError(t, err)
	var recipe struct {
		Platforms map[string]any
		Parts     map[string]struct{ Source string }
	}
	require.NoError(t, yaml.Unmarshal(text, &recipe))
	require.NotEmpty(t, recipe.Parts)
	for name, part := range recipe.Parts {
		assert.True(t, filepath.IsLocal(part.Source), "the source of %s is %q", name, part.Source)
	}
	for _, release := range []string{"22.04", "24.04", "26.04"} {
		for _, architecture := range []string{"amd64", "arm64"} {
			assert.Contains(t, recipe.Platforms, "ubuntu@"+release+":"+architecture)
		}
	}
}

func TestGitIgnoresWhatPackingLeaves(t *testing.T) {
	for _, path := range []string{"dnsfloor_ubuntu@24.04-amd64.charm", "dnsfloor_1_amd64.snap", "parts/x", "stage/x", "prime/x"} {
		assert.NoError(t, exec.CommandContext(t.Context(), "git", "-C", "../..", "check-ignore", "--quiet", path).Run(), path)
	}
}
