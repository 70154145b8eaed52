package charm

import (
	"archive/tar"
	"bytes"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAirGappedUnitTakesItsBaseFromAResource(t *testing.T) {
	t.Parallel()
	c := newCloud(t, 1)
	attach := func(resource string, content []byte) string {
		path, err := c.sandbox.WriteFile(resource, content)
		require.NoError(t, err)
		c.Attach(resource, path)
		c.Settle()
		return path
	}
	// Each file holds the name of its snap.
	attachBase := func(files map[string]string) {
		tree := fstest.MapFS{}
		for name, content := range files {
			tree[name] = &fstest.MapFile{Data: []byte(content)}
		}
		var archive bytes.Buffer
		writer := tar.NewWriter(&archive)
		require.NoError(t, writer.AddFS(tree))
		require.NoError(t, writer.Close())
		attach("base", archive.Bytes())
	}
	bare, stocked := c.addUnit("ctl1"), c.addUnit("ctl2")
	machineOf(bare).offline, machineOf(bare).otherSnaps = true, []string{"snapd"}
	machineOf(stocked).offline, machineOf(stocked).otherSnaps = true, []string{"snapd", "core24"}

	snap := attach("snap", []byte("a build"))
	assert.Regexp(t, "^blocked: cannot install the snap: .*attach the base resource", statusOf(bare))
	attach("base", bytes.Repeat([]byte("no archive"), 100))
	assert.Regexp(t, "^blocked: cannot install the snap: cannot read the base resource", statusOf(bare))
	attachBase(map[string]string{"core22_7.snap": "core22", "core22_7.assert": "core22"})
	assert.Regexp(t, "^blocked: cannot install the snap: the base resource has no core24", statusOf(bare))
	attachBase(map[string]string{"core24_9.snap": "core24"})
	assert.Regexp(t, "^blocked: cannot install the snap: cannot find signatures", statusOf(bare))

	attachBase(map[string]string{"saved/core24_9.snap": "core24", "saved/core24_9.assert": "core24", "snapd_3.snap": "snapd", "snapd_3.assert": "snapd"})
	c.healsAt(3)
	assert.Equal(t, []string{"install core24", "install --dangerous " + snap}, machineOf(bare).installs)
	assert.Equal(t, []string{"install --dangerous " + snap}, machineOf(stocked).installs, "other snaps run on its base")
}
