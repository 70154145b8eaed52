package cluster

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// This is all that dnsfloor knows of dqlite's files. dqlite writes its term and vote to metadata1 and metadata2
// in turn, as four little-endian words: the format, a count of these writes, the term and the vote.
const (
	metadataFormat = 1
	metadataSize   = 32
	segmentSize    = 8 << 20
)

// checkLogFormat fails for the files of a later dqlite. Damage would hardly leave a small number as the format.
func checkLogFormat(dir string) error {
	const plausible = 100
	for _, name := range []string{"metadata1", "metadata2"} {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil && len(data) >= metadataSize {
			if found := binary.LittleEndian.Uint64(data); found > metadataFormat && found < plausible {
				return fmt.Errorf("cannot start dqlite in %s: %w (format %d, not %d); upgrade dnsfloor on this machine",
					dir, errNewerFormat, found, metadataFormat)
			}
		}
	}
	return nil
}

// reserveMetadata writes the second file as dqlite would, with the same term and vote. A leader
// that has never seen an election has yet to make it, and on a full disk could then not step down.
func reserveMetadata(dir string) {
	second := filepath.Join(dir, "metadata2")
	data, err := os.ReadFile(filepath.Join(dir, "metadata1"))
	if err == nil && !exists(second) && len(data) == metadataSize && binary.LittleEndian.Uint64(data[8:]) == 1 {
		binary.LittleEndian.PutUint64(data[8:], 2)
		_ = renameio.WriteFile(second, data, 0o600, renameio.WithTempDir(filepath.Dir(dir)), renameio.IgnoreUmask()) // dqlite runs without it.
	}
}

// padOpenSegments ends the segments that were being written with zeros. dqlite then drops a torn entry, and reads the rest.
func padOpenSegments(dir string) error {
	segments, err := filepath.Glob(filepath.Join(dir, "open-*"))
	for _, segment := range segments {
		if info, statErr := os.Stat(segment); statErr == nil && info.Size() < segmentSize {
			err = errors.Join(err, os.Truncate(segment, segmentSize))
		}
	}
	return err
}
