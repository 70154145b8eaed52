// Package account gives the daemon an account of its own in Kubernetes, which
// can look after one DNS Deployment, and no other. It runs in the CLI, with the
// operator's kubeconfig, so that the daemon never sees that file.
package account

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/dnsfloor/dnsfloor/internal/english"
	"github.com/dnsfloor/dnsfloor/internal/intent"
)

const (
	maxKubeconfigSize = 16 << 20
	requestTimeout    = 30 * time.Second
	stdinPath         = "-"
)

var (
	duplicateName = regexp.MustCompile(`duplicate name ("[^"]*")`)
	harmlessError = regexp.MustCompile(`yaml: (line \d+: |found character).*|illegal base64 data`)
)

// Load reads a kubeconfig as kubectl does: from path, else from the files in
// $KUBECONFIG, else from ~/.kube/config. The path "-" is stdin. Unlike kubectl,
// it never falls back to localhost:8080 or to a pod's own account.
func Load(path, context string, stdin io.Reader) (*rest.Config, error) {
	kubeconfig, err := readKubeconfigs(path, stdin)
	if err != nil {
		return nil, err
	}
	context = cmp.Or(context, kubeconfig.CurrentContext)
	if err := checkContext(kubeconfig, context); err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("cannot use context %q of the kubeconfig: %w", context, err)
	}
	if config.AuthProvider != nil {
		return nil, fmt.Errorf("cannot use context %q of the kubeconfig: auth-provider %q is not supported; use an exec plugin, a token or a certificate",
			context, config.AuthProvider.Name)
	}
	if config.ExecProvider != nil && path == stdinPath {
		config.ExecProvider.StdinUnavailable = true
		config.ExecProvider.StdinUnavailableMessage = "it carried the kubeconfig"
	}
	config.Timeout = requestTimeout
	config.QPS = -1
	config.UserAgent = intent.Manager
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

func checkContext(kubeconfig *clientcmdapi.Config, name string) error {
	context, found := kubeconfig.Contexts[name]
	names := slices.Sorted(maps.Keys(kubeconfig.Contexts))
	switch {
	case len(names) == 0:
		return errors.New("it has no contexts; give an administrator's kubeconfig with --kubeconfig")
	case name == "":
		return fmt.Errorf("it has no current context; give --context with one of %s", quoteFew(names))
	case !found:
		return fmt.Errorf("it has no context %q; give --context with one of %s", name, quoteFew(names))
	}
	if cluster := kubeconfig.Clusters[context.Cluster]; cluster == nil || cluster.Server == "" {
		return fmt.Errorf("context %q names cluster %q, for which it has no server", name, context.Cluster)
	}
	if _, found := kubeconfig.AuthInfos[context.AuthInfo]; !found && context.AuthInfo != "" {
		return fmt.Errorf("context %q names user %q, whom it does not define", name, context.AuthInfo)
	}
	return nil
}

func quoteFew(names []string) string { return english.Some(quoteAll(names), 8) }

// readKubeconfigs does without client-go's loading rules, which read no stdin, bound no file, and quote its keys in their errors.
func readKubeconfigs(path string, stdin io.Reader) (*clientcmdapi.Config, error) {
	if path == stdinPath {
		return decodeKubeconfig(stdin, "on stdin", ".")
	}
	paths := []string{path}
	if path == "" {
		paths = defaultPaths()
	}

	var merged *clientcmdapi.Config
	for _, path := range paths {
		next, err := readKubeconfig(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			continue
		case err != nil:
			return nil, err
		case merged != nil:
			// The first file to define a name wins.
			maps.Copy(next.Clusters, merged.Clusters)
			maps.Copy(next.AuthInfos, merged.AuthInfos)
			maps.Copy(next.Contexts, merged.Contexts)
			next.CurrentContext = cmp.Or(merged.CurrentContext, next.CurrentContext)
		}
		merged = next
	}
	if merged == nil {
		return nil, fmt.Errorf("cannot find a kubeconfig at %s; give --kubeconfig FILE, or --kubeconfig - for stdin", quoteFew(paths))
	}
	return merged, nil
}

func defaultPaths() []string {
	if list := os.Getenv(clientcmd.RecommendedConfigPathEnvVar); list != "" {
		return filepath.SplitList(list)
	}
	home := cmp.Or(os.Getenv("HOME"), "~")
	return []string{filepath.Join(home, clientcmd.RecommendedHomeDir, clientcmd.RecommendedFileName)}
}

func readKubeconfig(path string) (*clientcmdapi.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig: %w; it can also come on stdin, with --kubeconfig -", err)
	}
	defer file.Close()
	return decodeKubeconfig(file, fmt.Sprintf("%q", path), filepath.Dir(path))
}

// decodeKubeconfig takes relative paths in the kubeconfig as relative to dir.
func decodeKubeconfig(r io.Reader, source, dir string) (*clientcmdapi.Config, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxKubeconfigSize+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig %s: %w", source, err)
	}
	if len(data) > maxKubeconfigSize {
		return nil, fmt.Errorf("cannot read the kubeconfig %s: it is larger than %d MiB", source, maxKubeconfigSize>>20)
	}
	// client-go reads JSON as YAML, whose parser refuses \/ and surrogate pairs. Formatting writes them out.
	if plain, err := jsontext.AppendFormat(nil, data); err == nil {
		data = plain
	}
	kubeconfig, err := clientcmd.Load(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig %s: %s; check it with kubectl config view", source, syntaxError(err))
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("cannot read the kubeconfig %s: %w", source, err)
	}
	return kubeconfig, clientcmd.ResolveConfigPaths(kubeconfig, dir)
}

// syntaxError keeps the decoder's words only where they cannot quote the file, which holds keys.
func syntaxError(err error) string {
	message := err.Error()
	if repeated := duplicateName.FindStringSubmatch(message); repeated != nil {
		return "it defines the name " + repeated[1] + " twice"
	}
	return cmp.Or(harmlessError.FindString(message), "it is not in kubeconfig format")
}
