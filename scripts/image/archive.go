package main

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
)

// writeArchive writes an OCI layout as a tar file, with no trace of who made it or when.
func writeArchive(output string, index v1.ImageIndex, version string) error {
	dir, err := os.MkdirTemp("", "dnsfloor-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"io.containerd.image.name": localName + ":" + version, "org.opencontainers.image.ref.name": version}
	if err := path.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}

	var packed bytes.Buffer
	archive, files := tar.NewWriter(&packed), os.DirFS(dir)
	if err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		return addFile(archive, name, 0o644, content)
	}); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(output, packed.Bytes(), 0o644)
}

func addFile(archive *tar.Writer, name string, mode int64, content []byte) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: int64(len(content)), ModTime: time.Unix(0, 0)}); err != nil {
		return err
	}
	_, err := archive.Write(content)
	return err
}
