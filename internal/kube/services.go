package kube

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/kube/follow"
	"github.com/dnsfloor/dnsfloor/internal/kube/marking"
	"github.com/dnsfloor/dnsfloor/internal/kube/rights"
	"github.com/dnsfloor/dnsfloor/internal/notify"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/probe"
)

// Services follows what the right answers are, and how clients reach the DNS pods. It stands apart from
// the Mirror, since no plan waits for it, and an older account may not read it.
type Services struct {
	client    *kubernetes.Clientset
	namespace string
	wake      func()

	mu sync.Mutex
	// records are those of every Service that has a cluster IP, the oldest first.
	records []probe.Record
	// services and slices are those in namespace.
	services map[string]*corev1.Service
	slices   map[string]*discoveryv1.EndpointSlice
	// Each kind has no error from a whole list until a request fails.
	servicesErr, slicesErr error
}

// Run watches until ctx ends.
func (s *Services) Run(ctx context.Context) {
	services := follow.Source(s.client.CoreV1().RESTClient(), "services", metav1.NamespaceAll)
	endpoints := follow.Source(s.client.DiscoveryV1().RESTClient(), "endpointslices", s.namespace)
	defer notify.Start(ctx, follow.Loop[*corev1.Service, service]{
		List: services.ListWithContext, Watch: services.WatchWithContext, Reduce: s.reduce,
		Listed: s.servicesListed, Changed: s.serviceChanged, Watching: s.noteFailure(&s.servicesErr),
	}.Run)()
	follow.Loop[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSlice]{
		List: endpoints.ListWithContext, Watch: endpoints.WatchWithContext, Reduce: follow.Whole[*discoveryv1.EndpointSlice],
		Listed: s.slicesListed, Changed: s.sliceChanged, Watching: s.noteFailure(&s.slicesErr),
	}.Run(ctx)
}

// service is what is kept of a Service: all of it only in the namespace of DNS.
type service struct {
	probe.Record
	whole *corev1.Service
}

func (s *Services) reduce(whole *corev1.Service) service {
	kept := service{Record: probe.Record{Name: whole.Name + "." + whole.Namespace, Address: clusterIP(whole), Created: whole.CreationTimestamp.Time}}
	if whole.Namespace == s.namespace {
		kept.whole = whole
	}
	return kept
}

func (s *Services) servicesListed(all []service, _ string) {
	slices.SortFunc(all, func(a, b service) int { return byAge(a.Record, b.Record) })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records, s.services, s.servicesErr = nil, map[string]*corev1.Service{}, nil
	for _, one := range all {
		s.add(one)
	}
}

func (s *Services) serviceChanged(one service, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = slices.DeleteFunc(s.records, func(r probe.Record) bool { return r.Name == one.Name })
	if delete(s.services, one.Name); !deleted {
		s.add(one)
	}
}

func (s *Services) add(one service) {
	if one.Address.IsValid() {
		at, _ := slices.BinarySearchFunc(s.records, one.Record, byAge)
		s.records = slices.Insert(s.records, at, one.Record)
	}
	if one.whole != nil {
		s.services[one.Name] = one.whole
		s.wake() // A plan may have held a lowering for what this Service was, or might have been.
	}
}

func byAge(a, b probe.Record) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.Name, b.Name))
}

func (s *Services) slicesListed(all []*discoveryv1.EndpointSlice, _ string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.slices, s.slicesErr = map[string]*discoveryv1.EndpointSlice{}, nil
	for _, slice := range all {
		s.slices[slice.Name] = slice
	}
}

func (s *Services) sliceChanged(slice *discoveryv1.EndpointSlice, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slices[slice.Name] = slice; deleted {
		delete(s.slices, slice.Name)
	}
}

func (s *Services) noteFailure(last *error) func(bool, error) {
	return func(_ bool, err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		*last = cmp.Or(err, *last)
	}
}

// over returns the Services that select pods with these labels, the oldest first.
func (s *Services) over(podLabels map[string]string) (found []*corev1.Service) {
	for _, service := range s.services {
		if len(service.Spec.Selector) > 0 && labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(podLabels)) {
			found = append(found, service)
		}
	}
	slices.SortFunc(found, func(a, b *corev1.Service) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return found
}

func (s *Services) slicesOf(service *corev1.Service) (own []*discoveryv1.EndpointSlice) {
	for _, name := range slices.Sorted(maps.Keys(s.slices)) {
		if slice := s.slices[name]; slice.Labels[discoveryv1.LabelServiceName] == service.Name {
			own = append(own, slice)
		}
	}
	return own
}

// APIServerIP returns the cluster IP of default/kubernetes, if that is known.
func (s *Services) APIServerIP() netip.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, record := range s.records {
		if record.Name == rights.APIServers+"."+metav1.NamespaceDefault {
			return record.Address
		}
	}
	return netip.Addr{}
}

// Newest returns the last Service with a cluster IP that was made at least so long ago, if that is known.
func (s *Services) Newest(age time.Duration) probe.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	older, _ := slices.BinarySearchFunc(s.records, probe.Record{Created: time.Now().Add(-age)}, byAge)
	if older == 0 || s.servicesErr != nil {
		return probe.Record{}
	}
	return s.records[older-1]
}

func clusterIP(service *corev1.Service) netip.Addr {
	address, _ := netip.ParseAddr(service.Spec.ClusterIP) // A headless Service has none.
	return address
}

// DNSService is a Service through which clients reach DNS.
type DNSService struct {
	Name    string
	Address netip.AddrPort
	// TargetPort is the port of the pods to which it sends queries, or zero if that is not known.
	TargetPort int
	// Empty is set if it has EndpointSlices, and no ready endpoint in them.
	Empty bool
}

// For returns the Services that send UDP to pods with these labels, the oldest first, and whether that is current.
func (s *Services) For(podLabels map[string]string) (found []DNSService, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range s.over(podLabels) {
		if port, serves := dnsPort(service); serves {
			own := s.slicesOf(service)
			found = append(found, DNSService{
				Name: service.Name, Address: netip.AddrPortFrom(clusterIP(service), uint16(port.Port)), TargetPort: targetPort(port, own),
				Empty: s.servicesErr == nil && s.slicesErr == nil && len(own) > 0 && !slices.ContainsFunc(own, hasReady),
			})
		}
	}
	return found, s.servicesErr == nil
}

// Traffic returns the most local way in which a Service sends clients to pods with these labels, unless it is forbidden to see that.
func (s *Services) Traffic(podLabels map[string]string) (traffic plan.Traffic, forbidden bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range s.over(podLabels) {
		switch _, serves := dnsPort(service); {
		case !serves:
		case ptr.Deref(service.Spec.InternalTrafficPolicy, "") == corev1.ServiceInternalTrafficPolicyLocal:
			traffic = plan.SameNodeOnly
		case ptr.Deref(service.Spec.TrafficDistribution, "") == corev1.ServiceTrafficDistributionPreferSameNode:
			traffic = max(traffic, plan.PreferSameNode)
		}
	}
	return traffic, apierrors.IsForbidden(s.servicesErr)
}

// dnsPort returns the Service's first UDP port, if it has one and an address.
func dnsPort(service *corev1.Service) (corev1.ServicePort, bool) {
	at := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Protocol == corev1.ProtocolUDP })
	if at < 0 || !clusterIP(service).IsValid() {
		return corev1.ServicePort{}, false
	}
	return service.Spec.Ports[at], true
}

// targetPort looks in the slices only for a port that goes by its name, which they resolve.
func targetPort(port corev1.ServicePort, own []*discoveryv1.EndpointSlice) int {
	for _, slice := range own {
		for _, resolved := range slice.Ports {
			if port.TargetPort.IntVal == 0 && ptr.Deref(resolved.Name, "") == port.Name {
				return int(ptr.Deref(resolved.Port, 0))
			}
		}
	}
	return int(port.TargetPort.IntVal)
}

func hasReady(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) })
}

// Endpoints is where pods show as endpoints.
type Endpoints struct {
	// Services names those whose endpoints follow the pods' readiness, and Slices are theirs.
	Services []string
	Slices   []*discoveryv1.EndpointSlice
	// PublishNotReady names the Services that send queries to a pod whether or not it is ready.
	// The controller manager would undo an edit of their slices within a second.
	PublishNotReady []string
}

// Endpoints returns what was last seen of all the Services over pods with these labels.
func (s *Services) Endpoints(podLabels map[string]string) (found Endpoints) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, service := range s.over(podLabels) {
		if !service.Spec.PublishNotReadyAddresses {
			found.Services, found.Slices = append(found.Services, service.Name), append(found.Slices, s.slicesOf(service)...)
		} else if _, serves := dnsPort(service); serves {
			found.PublishNotReady = append(found.PublishNotReady, service.Name)
		}
	}
	found.Slices = slices.DeleteFunc(found.Slices, func(slice *discoveryv1.EndpointSlice) bool {
		return slice.Labels[discoveryv1.LabelManagedBy] != marking.SliceController
	})
	return found
}

// CountersPort returns the port on which such pods say that they serve their counters, or else CoreDNS's usual one.
func CountersPort(pod *corev1.PodTemplateSpec) int {
	const usual = 9153
	if port, err := strconv.ParseUint(pod.Annotations["prometheus.io/port"], 10, 16); err == nil {
		return int(port)
	}
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if strings.Contains(port.Name, "metrics") {
				return int(port.ContainerPort)
			}
		}
	}
	return usual
}
