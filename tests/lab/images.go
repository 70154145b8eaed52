package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing/fstest"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// LoadImages gives every node the images in an archive, in the format of OCI or of `docker save`.
func (l *Lab) LoadImages(ctx context.Context, path string) error {
	return each(ctx, l.Nodes, func(n *Node, ctx context.Context) error { return n.loadImages(ctx, path) })
}

func (n *Node) loadImages(ctx context.Context, path string) error {
	return n.lab.exec(ctx, n.lab.unpacked+"/usr/bin/ctr", harness.Command{
		Args: []string{"--address=" + n.dir() + "/containerd.sock", "--namespace=k8s.io", "images", "import", path},
	})
}

// buildImages writes an archive of two images, each of a single program, and returns its path.
func (l *Lab) buildImages(ctx context.Context) (string, error) {
	return l.buildArchive(ctx, "images", program{"coredns", "coredns", `["/coredns"]`}, program{"busybox", l.busybox(), `["/busybox", "sleep", "2147483647"]`})
}

// program is all that one of the lab's images holds.
type program struct{ name, command, entrypoint string }

func (l *Lab) buildArchive(ctx context.Context, name string, images ...program) (string, error) {
	files := fstest.MapFS{}
	var manifests []string
	for _, image := range images {
		path, err := exec.LookPath(image.command)
		if err != nil {
			return "", err
		}
		layer, err := buildLayer(ctx, image.name, path)
		if err != nil {
			return "", err
		}
		files[image.name+".tar"] = &fstest.MapFile{Data: layer}
		files[image.name+".json"] = &fstest.MapFile{Data: fmt.Appendf(nil,
			`{"os": "linux", "architecture": %q, "config": {"Entrypoint": %s}, "rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`,
			runtime.GOARCH, image.entrypoint, sha256.Sum256(layer))}
		manifests = append(manifests, fmt.Sprintf(
			`{"Config": "%[1]s.json", "RepoTags": ["lab.invalid/%[1]s:lab"], "Layers": ["%[1]s.tar"]}`, image.name))
	}
	files["manifest.json"] = &fstest.MapFile{Data: []byte("[" + strings.Join(manifests, ",") + "]")}
	data, err := archive(files)
	if err != nil {
		return "", err
	}
	return l.Sandbox.WriteFile(name+".tar", data)
}

// buildLayer returns an archive of a program, under this name, and of the libraries that it needs.
func buildLayer(ctx context.Context, name, program string) ([]byte, error) {
	sources := map[string]string{name: program}
	libraries, _ := exec.CommandContext(ctx, "ldd", program).Output() // It fails for a static program, which needs none.
	for word := range strings.FieldsSeq(string(libraries)) {
		if path, ok := strings.CutPrefix(word, "/"); ok {
			sources[path] = word
		}
	}
	files := fstest.MapFS{}
	for path, source := range sources {
		data, err := os.ReadFile(source)
		if err != nil {
			return nil, err
		}
		files[path] = &fstest.MapFile{Data: data, Mode: 0o755}
	}
	return archive(files)
}

func (l *Lab) busybox() string { return l.unpacked + "/usr/bin/busybox" }

func archive(files fstest.MapFS) ([]byte, error) {
	var buffer bytes.Buffer
	writer := tar.NewWriter(&buffer)
	if err := writer.AddFS(files); err != nil {
		return nil, err
	}
	err := writer.Close()
	return buffer.Bytes(), err
}
