package pod

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/dnsfloor/dnsfloor/internal/cluster/trust"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/probe"
	"github.com/dnsfloor/dnsfloor/internal/rpc"
	"github.com/dnsfloor/dnsfloor/internal/server"
)

// peers implements controller.Peers. A peer is a pod that runs as the Helm release's account, and has shown it by
// publishing its certificate where only that account writes. Labels, which any pod can have, count for nothing.
type peers struct {
	settings
	http.RoundTripper
	store       *store
	certificate tls.Certificate
	// running holds the account's pods that have an address and are not ending, by UID.
	running atomic.Pointer[map[string]probe.Member]
}

// newPeers makes a key that lasts as long as the process, and never leaves it.
func newPeers(s settings, store *store) (*peers, error) {
	selfSigned, err := trust.NewAuthority(s.Cluster())
	if err != nil {
		return nil, err
	}
	p := &peers{settings: s, store: store}
	p.certificate = tls.Certificate{Certificate: [][]byte{selfSigned.Certificate}, PrivateKey: ed25519.NewKeyFromSeed(selfSigned.Key)}
	p.RoundTripper = &http.Transport{DialTLSContext: p.dial, MaxIdleConnsPerHost: 4, IdleConnTimeout: 30 * time.Second}
	p.running.Store(&map[string]probe.Member{})
	return p, nil
}

func (p *peers) Name() string { return p.name }

// Members leaves out the hooks, which may call a member and serve nobody.
func (p *peers) Members() []probe.Member {
	return slices.DeleteFunc(slices.Collect(maps.Values(p.byCertificate())), func(m probe.Member) bool { return m.Address == "" })
}

func (p *peers) byCertificate() map[trust.Fingerprint]probe.Member {
	published, _ := p.store.current()
	members := map[trust.Fingerprint]probe.Member{}
	for uid, member := range *p.running.Load() {
		if fingerprint, found := published.Certificates[uid]; found {
			members[fingerprint] = member
		}
	}
	return members
}

// identify returns the peer at the other end of a connection.
func (p *peers) identify(connection tls.ConnectionState) (probe.Member, error) {
	if chain := connection.PeerCertificates; len(chain) > 0 {
		if member, found := p.byCertificate()[trust.FingerprintOf(chain[0].Raw)]; found {
			return member, nil
		}
	}
	return probe.Member{}, errors.New("its certificate is not that of a pod of this Helm release")
}

func (p *peers) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: rpc.DialTimeout}, Config: &tls.Config{
		MinVersion:         tls.VersionTLS13,
		Certificates:       []tls.Certificate{p.certificate},
		InsecureSkipVerify: true, // VerifyConnection asks for the very certificate that the pod published.
		VerifyConnection: func(connection tls.ConnectionState) error {
			member, err := p.identify(connection)
			if err == nil && member.Address != address {
				return fmt.Errorf("pod %s answers at the address of another", member.Name)
			}
			return err
		},
	}}
	return dialer.DialContext(ctx, network, address)
}

// serve answers the peers until ctx ends. Anyone else's handshake fails, which is logged only for debugging.
func (p *peers) serve(ctx context.Context, listener net.Listener, routes http.Handler, log *slog.Logger) error {
	// A connection may outlast its pod's membership, so each request is checked too.
	guarded := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := p.identify(*r.TLS); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		routes.ServeHTTP(w, r)
	})
	return server.Serve(ctx, tls.NewListener(listener, &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{p.certificate},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection: func(connection tls.ConnectionState) error {
			_, err := p.identify(connection)
			return err
		},
	}), guarded, log.Handler(), slog.LevelDebug)
}

// follow keeps the list of pods current, and this pod's certificate published, until ctx ends.
func (p *peers) follow(ctx context.Context) {
	defer notify.Start(ctx, p.keepPublished)()
	onChange(ctx, p.store.client.CoreV1().Pods(p.namespace()).Watch, p.ownPods(), func(ctx context.Context) time.Duration {
		pods, err := p.list(ctx)
		if err == nil {
			p.running.Store(new(runningOf(pods)))
		}
		return nextReading(err)
	})
}

func (p *peers) ownPods() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.serviceAccountName", p.credential.Account).String()}
}

func (p *peers) list(ctx context.Context) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pods, err := p.store.client.CoreV1().Pods(p.namespace()).List(ctx, p.ownPods())
	return pods.Items, err
}

func runningOf(pods []corev1.Pod) map[string]probe.Member {
	running := map[string]probe.Member{}
	for _, pod := range pods {
		if pod.DeletionTimestamp == nil && pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" {
			member := probe.Member{Name: pod.Name, Node: pod.Spec.NodeName}
			if !isHook(pod) {
				member.Address = peerAddress(pod.Status.PodIP)
			}
			running[string(pod.UID)] = member
		}
	}
	return running
}

func (p *peers) keepPublished(ctx context.Context) {
	own := trust.FingerprintOf(p.certificate.Certificate[0])
	for ctx.Err() == nil {
		changed := p.store.Changed()
		if published, loaded := p.store.current(); loaded && published.Certificates[p.uid] != own {
			_ = p.publish(ctx, own) // The store's trouble, or the link's, says why not.
			notify.Sleep(ctx, retryAfter)
			continue
		}
		notify.Await(ctx, changed)
	}
}

// publish also drops the certificates of pods that are gone. It lists them after it has read those, so none is missed for being new.
func (p *peers) publish(ctx context.Context, own trust.Fingerprint) error {
	_, err := p.store.change(ctx, func(next *state) error {
		pods, err := p.list(ctx)
		maps.DeleteFunc(next.Certificates, func(uid string, _ trust.Fingerprint) bool {
			return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return string(pod.UID) == uid })
		})
		next.Certificates[p.uid] = own
		return err
	})
	return err
}
