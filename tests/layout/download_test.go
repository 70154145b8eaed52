package layout

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADownloadMustMatchItsPinnedChecksum(t *testing.T) {
	content := []byte("a program")
	for _, c := range []struct{ name, checksum, refusal string }{
		{"SHA-256", fmt.Sprintf("%x", sha256.Sum256(content)), ""},
		{"SHA-512", fmt.Sprintf("%x", sha512.Sum512(content)), ""},
		{"changed", fmt.Sprintf("%x", sha256.Sum256(nil)), "does not match"},
		{"not pinned", "", "has no line for it"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := t.TempDir()
			source, result := filepath.Join(dir, "source"), filepath.Join(dir, "result")
			require.NoError(t, os.WriteFile(source, content, 0o600))
			require.NoError(t, os.Mkdir(filepath.Join(dir, "scripts"), 0o700))
			require.NoError(t, os.WriteFile(filepath.Join(dir, "scripts", "checksums"), []byte(c.checksum+"  file://"+source), 0o600))

			script := `. ../../scripts/lib.sh && root=$0 && download "$1" "$2"`
			output, err := exec.CommandContext(t.Context(), "bash", "-c", script, dir, "file://"+source, result).CombinedOutput()
			if c.refusal == "" {
				require.NoError(t, err, "%s", output)
				assert.FileExists(t, result)
				return
			}
			require.Error(t, err)
			assert.Contains(t, string(output), c.refusal)
			assert.NoFileExists(t, result)
		})
	}
}
