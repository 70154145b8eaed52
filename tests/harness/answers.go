package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// DNSPort is where simulated pods answer. It needs no privilege.
const DNSPort = 20053

// Fault is what is wrong with a simulated pod's answers.
type Fault int

// Every fault.
const (
	Healthy Fault = iota
	Frozen
	ServerFailure
	NoUpstream
	Garbled
	// Stale knows no Service but the API server's.
	Stale
)

// Answers has each of kwok's pods that has DNSPort answer queries at its own address, much as CoreDNS would.
type Answers struct {
	// APIServerIP is the first address of the Service range.
	APIServerIP string

	mu       sync.Mutex
	servers  map[types.UID]*dnsServer
	services cache.Store
	// faults are by the name of a pod or of a Node.
	faults map[string]Fault
}

// Strike gives a fault to the named pod, or to every pod that is or will be on the named Node.
func (a *Answers) Strike(podOrNode string, fault Fault) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults[podOrNode] = fault
}

func (cp *ControlPlane) startAnswers() {
	first := netip.MustParsePrefix(cp.Sandbox.serviceRange()).Addr().Next()
	a := &Answers{APIServerIP: first.String(), servers: map[types.UID]*dnsServer{}, faults: map[string]Fault{}}
	ctx, cancel := context.WithCancel(context.Background())
	_, pods := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(cp.Client.CoreV1().RESTClient(), "pods", "", fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(pod any) { a.start(pod.(*corev1.Pod)) },
			UpdateFunc: func(_, pod any) {
				a.start(pod.(*corev1.Pod))
				cp.undoMark(ctx, pod.(*corev1.Pod))
			},
			DeleteFunc: func(pod any) {
				if last, missed := pod.(cache.DeletedFinalStateUnknown); missed {
					pod = last.Obj
				}
				a.stop(func(uid types.UID, _ *dnsServer) bool { return uid == pod.(*corev1.Pod).UID })
			},
		},
	})
	var services cache.Controller
	a.services, services = cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(cp.Client.CoreV1().RESTClient(), "services", "", fields.Everything()),
		ObjectType:    &corev1.Service{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: func(service any) { a.serveService(service.(*corev1.Service)) }},
	})
	go services.RunWithContext(ctx)
	go func() {
		pods.RunWithContext(ctx)
		a.stop(func(types.UID, *dnsServer) bool { return true })
	}()
	cp.Answers = a
	cp.Sandbox.onClose(cancel)
}

// undoMark does what a kubelet would for a pod that was taken out of service for an eviction that never came.
func (cp *ControlPlane) undoMark(ctx context.Context, pod *corev1.Pod) {
	if pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "DNSFloorEvicted" }) {
		return
	}
	time.AfterFunc(10*time.Second, func() {
		patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"status":{"conditions":[{"type":"Ready","status":"True","reason":null}]}}`, pod.ResourceVersion)
		_, _ = cp.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status") // It is usually gone.
	})
}

// serveService answers at a Service's address, where kube-proxy would pass queries on.
func (a *Answers) serveService(service *corev1.Service) {
	if net.ParseIP(service.Spec.ClusterIP).IsLoopback() && slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == DNSPort }) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.serve(service.UID, net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(DNSPort)), func() Fault { return Healthy })
	}
}

func (a *Answers) start(pod *corev1.Pod) {
	ports, address := pod.Spec.Containers[0].Ports, net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(DNSPort))
	if !net.ParseIP(pod.Status.PodIP).IsLoopback() || len(ports) == 0 || ports[0].ContainerPort != DNSPort || pod.DeletionTimestamp != nil {
		return
	}
	// After a restore of etcd, an address may be given out again before the news that its last pod is gone.
	a.stop(func(uid types.UID, server *dnsServer) bool {
		return (uid == pod.UID) != (server.address == address)
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.servers[pod.UID] != nil {
		return
	}
	a.serve(pod.UID, address, func() Fault {
		a.mu.Lock()
		defer a.mu.Unlock()
		return max(a.faults[pod.Name], a.faults[pod.Spec.NodeName])
	})
}

func (a *Answers) stop(chosen func(types.UID, *dnsServer) bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for uid, server := range a.servers {
		if chosen(uid, server) {
			server.close()
			delete(a.servers, uid)
		}
	}
}

// serve needs the lock. If it fails, so does a test that cares.
func (a *Answers) serve(uid types.UID, address string, fault func() Fault) {
	server, err := serveDNS(address, func(w dns.ResponseWriter, query *dns.Msg) {
		now := fault()
		if reply, err := a.answer(query, now).Pack(); err == nil && now == Garbled {
			_, _ = w.Write(reply[:len(reply)-3])
		} else if err == nil && now != Frozen {
			_, _ = w.Write(reply)
		}
	})
	if err == nil {
		a.servers[uid] = server
	}
}

func (a *Answers) addressOf(name string) string {
	labels := dns.SplitDomainName(name)
	if service, found, _ := a.services.GetByKey(labels[1] + "/" + labels[0]); found {
		return service.(*corev1.Service).Spec.ClusterIP
	}
	return a.APIServerIP
}

// dnsServer answers over UDP and TCP.
type dnsServer struct {
	address string
	udp     net.PacketConn
	tcp     net.Listener
}

func serveDNS(address string, handler dns.HandlerFunc) (_ *dnsServer, err error) {
	s := &dnsServer{address: address}
	if s.udp, err = net.ListenPacket("udp", address); err != nil {
		return nil, err
	}
	if s.tcp, err = net.Listen("tcp", address); err != nil {
		return nil, errors.Join(err, s.udp.Close())
	}
	// Each ends when its socket is closed.
	go func() { _ = dns.ActivateAndServe(nil, s.udp, handler) }()
	go func() { _ = dns.ActivateAndServe(s.tcp, nil, handler) }()
	return s, nil
}

func (s *dnsServer) close() { _, _ = s.udp.Close(), s.tcp.Close() }

// answer knows every Service whose name does not start with "missing", and no name outside the cluster.
func (a *Answers) answer(query *dns.Msg, fault Fault) *dns.Msg {
	const apiServer = "kubernetes.default.svc.cluster.local."
	q, reply := query.Question[0], new(dns.Msg).SetReply(query)
	record := func(format string, args ...any) []dns.RR {
		rr, _ := dns.NewRR(fmt.Sprintf(format, args...)) // Every format below parses.
		return []dns.RR{rr}
	}
	inCluster, serial := strings.HasSuffix(q.Name, ".svc.cluster.local."), 2000
	if fault == Stale {
		serial = 1000
	}
	exists := inCluster && !strings.HasPrefix(q.Name, "missing") && (fault != Stale || q.Name == apiServer)
	switch {
	case fault == ServerFailure, fault == NoUpstream && strings.HasSuffix(q.Name, ".example."):
		reply.Rcode = dns.RcodeServerFailure
	case q.Qtype == dns.TypePTR:
		reply.Answer = record("%s PTR %s", q.Name, apiServer)
	case exists && q.Qtype == dns.TypeA:
		reply.Answer = record("%s A %s", q.Name, a.addressOf(q.Name))
	case inCluster:
		reply.Ns = record("cluster.local. SOA ns.dns.cluster.local. hostmaster.cluster.local. %d 7200 1800 86400 30", serial)
		fallthrough
	default:
		if !exists {
			reply.Rcode = dns.RcodeNameError
		}
	}
	return reply
}
