package cluster

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// dqlite dials a node that is down twice a second. The test takes the socket as go-dqlite does.
func TestADialByDqliteLeavesNoFileOpen(t *testing.T) {
	t.Parallel()
	conn, err := newCluster(t, "a")[0].current.Load().dialRaft(t.Context(), newAddress())
	require.NoError(t, err)
	file, err := conn.(interface{ File() (*os.File, error) }).File()
	require.NoError(t, err)

	require.NoError(t, conn.Close())

	assert.ErrorIs(t, file.Close(), os.ErrClosed)
}
