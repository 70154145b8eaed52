package main

import (
	"archive/tar"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// pack packs a program for each of two architectures, which holds that one's name, and returns the archive.
func pack(t *testing.T, destination string) ([]byte, error) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("DOCKER_CONFIG", dir)
	var programs []string
	for _, arch := range []string{"amd64", "arm64"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, arch), []byte(arch), 0o600))
		programs = append(programs, arch+"="+filepath.Join(dir, arch))
	}
	if err := run("v1", filepath.Join(dir, "image.tar"), destination, programs); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(dir, "image.tar"))
}

func TestTheSameProgramsGiveTheSameArchive(t *testing.T) {
	first, err := pack(t, "")
	require.NoError(t, err)
	second, err := pack(t, "")
	require.NoError(t, err)
	assert.Equal(t, first, second)
}

func TestEachArchitectureGetsItsProgramAndNoRoot(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag, err := name.NewTag(server.Listener.Addr().String() + "/dnsfloor:v1")
	require.NoError(t, err)
	_, err = pack(t, tag.String())
	require.NoError(t, err)

	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		require.NoError(t, err)
		require.NoError(t, validate.Image(image))
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, "65532:65532", config.Config.User)

		files := map[string]string{}
		archive := tar.NewReader(mutate.Extract(image))
		for header, err := archive.Next(); err == nil; header, err = archive.Next() {
			content, _ := io.ReadAll(archive)
			files["/"+filepath.Clean(header.Name)] = string(content)
		}
		assert.Equal(t, map[string]string{"/bin": "", config.Config.Entrypoint[0]: arch}, files)
	}
}
