package account

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const twoContexts = `apiVersion: v1
kind: Config
current-context: one
clusters:
- {name: one, cluster: {server: "https://127.0.0.1:1"}}
- {name: two, cluster: {server: "https://127.0.0.2:1"}}
users:
- {name: admin, user: {token: s3cret}}
contexts:
- {name: one, context: {cluster: one, user: admin}}
- {name: two, context: {cluster: two, user: admin}}
`

// emptyHome keeps the test from any real kubeconfig.
func emptyHome(t *testing.T) string {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", "")
	return home
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func serverOf(t *testing.T, path, context, stdin string) string {
	t.Helper()
	config, err := Load(path, context, strings.NewReader(stdin))
	require.NoError(t, err)
	assert.Equal(t, "s3cret", config.BearerToken)
	return config.Host
}

func TestLoadLooksWhereKubectlDoes(t *testing.T) {
	home := emptyHome(t)
	inHome := write(t, home, ".kube/config", twoContexts)
	assert.Equal(t, "https://127.0.0.1:1", serverOf(t, "", "", ""))
	assert.Equal(t, "https://127.0.0.2:1", serverOf(t, "", "two", ""))

	overlay := write(t, home, "overlay", `{current-context: two, clusters: [{name: two, cluster: {server: "https://127.0.0.3:1"}}]}`)
	t.Setenv("KUBECONFIG", strings.Join([]string{filepath.Join(home, "missing"), "", overlay, write(t, home, "empty", ""), inHome}, ":"))
	assert.Equal(t, "https://127.0.0.3:1", serverOf(t, "", "", ""), "the first file to say something wins")
	assert.Equal(t, "https://127.0.0.1:1", serverOf(t, inHome, "", ""), "the flag beats the variable")
	assert.Equal(t, "https://127.0.0.1:1", serverOf(t, "-", "", twoContexts))
}

func TestLoadResolvesPathsFromTheirOwnFile(t *testing.T) {
	home := emptyHome(t)
	authority := write(t, home, "a/pki/ca.crt", "")
	clusters := write(t, home, "a/config", `clusters: [{name: c, cluster: {server: "https://127.0.0.1:1", certificate-authority: pki/ca.crt}}]`)
	users := write(t, home, "b/config", `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
users: [{name: u, user: {exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never}}}]`)
	t.Setenv("KUBECONFIG", clusters+":"+users)

	config, err := Load("", "", nil)
	require.NoError(t, err)
	assert.Equal(t, authority, config.CAFile)
	assert.Equal(t, filepath.Join(home, "b/login"), config.ExecProvider.Command)
}

func TestLoadReadsAFileHoweverItWasSaved(t *testing.T) {
	emptyHome(t)
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(twoContexts, "\n", "\r\n"))
		require.NoError(t, err)
		return encoded
	}
	for name, content := range map[string]string{
		"CRLF":            strings.ReplaceAll(twoContexts, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + twoContexts,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"comments":        "\n# admin\n---\n" + twoContexts + "\n\n",
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, "https://127.0.0.1:1", serverOf(t, "-", "", content)) })
	}
}

func TestLoadRefuses(t *testing.T) {
	home := emptyHome(t)
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	t.Setenv("KUBERNETES_SERVICE_PORT", "1")
	edited := func(from, to string) string { return strings.Replace(twoContexts, from, to, 1) }
	for _, c := range []struct{ path, context, stdin, want string }{
		{want: `cannot find a kubeconfig at "` + home + `/.kube/config"; give --kubeconfig`},
		{path: home + "/missing", want: "cannot find a kubeconfig at"},
		{path: home, want: "is a directory"},
		{path: "/dev/zero", want: "larger than 16 MiB"},
		{path: "-", want: "it has no contexts"},
		{path: "-", stdin: twoContexts, context: "three", want: `no context "three"; give --context with one of "one", "two"`},
		{path: "-", stdin: edited("current-context: one", ""), want: "no current context"},
		{path: "-", stdin: edited("cluster: one", "cluster: gone"), want: `names cluster "gone", for which it has no server`},
		{path: "-", stdin: edited("user: admin", "user: gone"), want: `names user "gone"`},
		{path: "-", stdin: edited("token: s3cret", "client-certificate: gone.crt, client-key: gone.key"), want: "gone.crt"},
		{path: "-", stdin: edited("token: s3cret", "auth-provider: {name: oidc}"), want: "use an exec plugin"},
		{path: "-", stdin: edited("token: s3cret", "client-key-data: s3cret!"), want: "illegal base64"},
		{path: "-", stdin: edited("s3cret}}", "s3cret}"), want: "yaml: line 8"},
		{path: "-", stdin: edited("users:", "users:\n- {name: admin, user: {token: s3cret}}"), want: `the name "admin" twice`},
		{path: "-", stdin: "```yaml\n" + twoContexts, want: "found character that cannot start"},
		{path: "-", stdin: "s3cret", want: "not in kubeconfig format"},
		{path: "-", stdin: "{apiVersion: v1, kind: Secret, data: {token: s3cret}}", want: "not in kubeconfig format"},
		{path: "-", stdin: strings.Repeat("[", 100_000), want: "cannot read the kubeconfig on stdin"},
	} {
		_, err := Load(c.path, c.context, strings.NewReader(c.stdin))
		if assert.ErrorContains(t, err, c.want) {
			assert.NotContains(t, err.Error(), "s3cret")
			assert.NotContains(t, err.Error(), "\n")
		}
	}
}
