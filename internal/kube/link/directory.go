package link

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/go-logr/logr"
	"github.com/google/renameio/v2"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/dnsfloor/dnsfloor/internal/kube/client"
	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// maxServers bounds how many servers are remembered beside the credential's own.
const maxServers = 16

// directory knows the API servers. One that Kubernetes stops listing is kept
// until newer ones crowd it out, since it may only be down for an upgrade.
type directory struct {
	first string
	file  string
	log   *slog.Logger

	mu    sync.Mutex
	saved remembered
}

// remembered is the content of the directory's file.
type remembered struct {
	// Cluster tells a list made for another Kubernetes cluster from ours.
	Cluster string   `json:"cluster"`
	Servers []string `json:"servers"`
}

func openDirectory(credential plan.Credential, file string, log *slog.Logger) *directory {
	cluster := fmt.Sprintf("%x", sha256.Sum256(append([]byte(credential.Server), credential.CA...)))
	old, err := readRemembered(file)
	if err != nil {
		log.Warn("cannot read the remembered API servers; learning them anew", "file", file, "error", err)
	}
	if old.Cluster != cluster {
		old.Servers = nil
	}
	d := &directory{first: credential.Server, file: file, log: log}
	d.saved = remembered{Cluster: cluster, Servers: d.merge(old.Servers, credential.OtherServers)}
	return d
}

func readRemembered(file string) (remembered, error) {
	var old remembered
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return old, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &old)
	}
	return old, err
}

func (d *directory) merge(newer, older []string) []string {
	var merged []string
	for _, server := range slices.Concat(newer, older) {
		if _, err := parseServer(server); err == nil && server != d.first && !slices.Contains(merged, server) {
			merged = append(merged, server)
		}
		if len(merged) == maxServers {
			break
		}
	}
	return merged
}

// servers lists the credential's server first.
func (d *directory) servers() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]string{d.first}, d.saved.Servers...)
}

func (d *directory) learn(listed []string) {
	d.mu.Lock()
	before := d.saved.Servers
	d.saved.Servers = d.merge(listed, before)
	saved := d.saved
	d.mu.Unlock()
	if d.file == "" || slices.Equal(before, saved.Servers) {
		return
	}
	data, err := json.Marshal(saved)
	if err == nil {
		err = renameio.WriteFile(d.file, data, 0o600)
	}
	if err != nil {
		d.log.Warn("cannot remember the API servers", "error", err)
	}
}

// follow learns what Kubernetes lists, until ctx ends.
func (d *directory) follow(ctx context.Context, kubernetes *client.Client) {
	learn := func(object any) {
		if slice, ok := object.(*discoveryv1.EndpointSlice); ok {
			d.learn(Servers(slice))
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(kubernetes.EndpointSlices(metav1.NamespaceDefault).GetClient(), "endpointslices",
			metav1.NamespaceDefault, fields.OneTermEqualSelector(metav1.ObjectNameField, rights.APIServers)),
		ObjectType: &discoveryv1.EndpointSlice{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: learn, UpdateFunc: func(_, object any) { learn(object) }},
	})
	// The health check reports an outage once; the informer would do so at every retry.
	informer.RunWithContext(logr.NewContext(ctx, logr.Discard()))
}

// Servers returns the URLs of the API servers in the kubernetes EndpointSlice.
func Servers(slice *discoveryv1.EndpointSlice) []string {
	var servers []string
	for _, port := range slice.Ports {
		if port.Port == nil {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			for _, address := range endpoint.Addresses {
				servers = append(servers, "https://"+net.JoinHostPort(address, strconv.Itoa(int(*port.Port))))
			}
		}
	}
	return servers
}
