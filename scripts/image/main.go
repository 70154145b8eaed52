// Command image packs static builds of dnsfloor as one OCI image, and can push it. The same
// programs always give the same bytes. It has a module to itself, to keep its dependencies out of the product's.
//
//	image -version V -output FILE [-push NAME] ARCH=PROGRAM...
package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// localName is what a runtime calls the image once it has imported the archive. Nobody can own that domain.
	localName = "dnsfloor.invalid/dnsfloor"
	// user is a number, since a kubelet cannot tell that a name is not root.
	user = "65532:65532"
)

func main() {
	version := flag.String("version", "", "the version of the programs")
	output := flag.String("output", "", "write the archive to this `file`")
	destination := flag.String("push", "", "push the image as `REGISTRY/REPOSITORY:TAG`")
	flag.Parse()
	if err := run(*version, *output, *destination, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(version, output, destination string, programs []string) error {
	if version == "" || output == "" || len(programs) == 0 {
		return errors.New("usage: image -version V -output FILE [-push NAME] ARCH=PROGRAM")
	}
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, program := range programs {
		arch, path, _ := strings.Cut(program, "=")
		platform := v1.Platform{OS: "linux", Architecture: arch}
		image, err := imageOf(path, platform, version)
		if err != nil {
			return fmt.Errorf("cannot pack the program for %s: %w", arch, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := writeArchive(output, index, version); err != nil {
		return fmt.Errorf("cannot write %s: %w", output, err)
	}
	if destination == "" {
		fmt.Printf("Wrote %s. Push it with:\n  make image PUSH=REGISTRY/dnsfloor:%s\n", output, version)
		return nil
	}
	pinned, err := push(destination, index)
	if err == nil {
		fmt.Printf("Pushed. Install it with:\n  helm install dnsfloor helm/dnsfloor -n kube-system --set image=%s\n", pinned)
	}
	return err
}

// imageOf returns an image that holds the program and nothing else.
func imageOf(path string, platform v1.Platform, version string) (v1.Image, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var files bytes.Buffer
	archive := tar.NewWriter(&files)
	err = errors.Join(
		archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755, ModTime: time.Unix(0, 0)}),
		addFile(archive, "bin/dnsfloor", 0o755, program), archive.Close())
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil },
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON), &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User: user, Env: []string{"PATH=/bin"}, Entrypoint: []string{"/bin/dnsfloor"},
			Labels: map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// push logs in as Docker or Podman would, and returns the name with its digest. It assumes no registry.
func push(destination string, index v1.ImageIndex) (string, error) {
	tag, err := name.NewTag(destination, name.StrictValidation)
	if err != nil {
		return "", fmt.Errorf("cannot push to %q: %w; give REGISTRY/REPOSITORY:TAG", destination, err)
	}
	if err := remote.WriteIndex(tag, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return "", fmt.Errorf("cannot push to %s: %w", tag, err)
	}
	digest, err := index.Digest()
	return fmt.Sprintf("%s@%s", tag, digest), err
}
