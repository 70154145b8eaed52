package health

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/miekg/dns"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

const (
	usualDomain = "cluster.local"
	apiService  = "kubernetes.default"
	// maxReply is the size that every question offers to take.
	maxReply = 1232

	pingTimeout    = time.Second
	clusterTimeout = 2 * time.Second
	// outsideTimeout outlasts the 6 s that CoreDNS may take to give up on an upstream, so
	// that its failure arrives as an error, which a lost packet cannot be mistaken for.
	outsideTimeout = 7 * time.Second

	// firstPrivateType begins the record types that are for private use (RFC 6895, 3.1).
	firstPrivateType = 65280
	typesPerObserver = 50
)

// kind is what a question is for.
type kind int

const (
	// ping shows that packets get to the pod and back, and costs it nothing.
	ping kind = iota
	// cluster asks for the API server's address.
	cluster
	// outside asks for a name that only an upstream can deny.
	outside
	// freshness asks whether the newest Service exists. The answer also has the zone's serial.
	freshness
	// reverse asks for the API server's name, which ends in the cluster domain.
	reverse
)

type question struct {
	kind   kind
	name   string
	record uint16
}

func (q question) timeout() time.Duration {
	switch q.kind {
	case ping:
		return pingTimeout
	case outside:
		return outsideTimeout
	default:
		return clusterTimeout
	}
}

func serviceName(service, domain string) string { return service + ".svc." + domain + "." }

func clusterQuestion(domain string, apiServer netip.Addr) question {
	if apiServer.Is6() {
		return question{cluster, serviceName(apiService, domain), dns.TypeAAAA}
	}
	return question{cluster, serviceName(apiService, domain), dns.TypeA}
}

// outsideQuestion is random so that no cache answers it, and under .invalid so that it names nobody (RFC 6761, 6.4).
func outsideQuestion() question {
	return question{outside, fmt.Sprintf("%08x.dnsfloor.invalid.", rand.Uint32()), dns.TypeA}
}

// freshnessQuestion gets past the pod's cache by asking for a type of record that nobody has asked for lately.
// The answer is empty if the Service exists, and NXDOMAIN if not.
func freshnessQuestion(service, domain string, observerIndex, count int) question {
	return question{freshness, serviceName(service, domain), uint16(firstPrivateType + observerIndex*typesPerObserver + count%typesPerObserver)}
}

func reverseQuestion(apiServer netip.Addr) question {
	name, _ := dns.ReverseAddr(apiServer.String()) // A netip.Addr is an address.
	return question{reverse, name, dns.TypePTR}
}

// outcome is what came of sending a question.
type outcome int

const (
	// unsent means that this machine failed, which says nothing about the pod.
	unsent outcome = iota
	timedOut
	// rejected means that nothing listens on the port, or that a firewall says so.
	rejected
	replied
)

type reply struct {
	outcome outcome
	took    time.Duration
	// message is nil for a ping, and where flaw says why the reply is no answer.
	message *dns.Msg
	flaw    string
}

// exchange sends one question from a socket of its own, as a client would.
func exchange(ctx context.Context, address string, q question) reply {
	query, packet, err := q.pack()
	if err != nil {
		return reply{}
	}
	began := time.Now()
	conn, err := new(net.Dialer).DialContext(ctx, "udp", address)
	if err != nil {
		return reply{outcome: outcomeOf(err)}
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()

	buffer, size := make([]byte, maxReply+1), 0
	if err = conn.SetDeadline(began.Add(q.timeout())); err == nil {
		_, err = conn.Write(packet)
	}
	if err == nil {
		size, err = conn.Read(buffer)
	}
	r := reply{outcome: outcomeOf(err), took: time.Since(began)}
	if err == nil && query != nil {
		r.message, r.flaw = parse(query, buffer[:size])
	}
	return r
}

func (q question) pack() (*dns.Msg, []byte, error) {
	if q.kind == ping {
		return nil, []byte(observer.Ping), nil
	}
	query := new(dns.Msg).SetQuestion(q.name, q.record).SetEdns0(maxReply, false)
	packet, err := query.Pack()
	return query, packet, err
}

func parse(query *dns.Msg, packet []byte) (message *dns.Msg, flaw string) {
	message = new(dns.Msg)
	switch {
	case len(packet) > maxReply:
		return nil, "an oversized reply"
	case message.Unpack(packet) != nil, !message.Response:
		return nil, "a malformed reply"
	case message.Id != query.Id,
		len(message.Question) > 0 && !strings.EqualFold(message.Question[0].Name, query.Question[0].Name):
		return nil, "a reply to another question"
	}
	return message, ""
}

func outcomeOf(err error) outcome {
	failure, _ := errors.AsType[net.Error](err)
	switch {
	case err == nil:
		return replied
	case errors.Is(err, syscall.ECONNREFUSED):
		return rejected
	case failure != nil && failure.Timeout(),
		errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.EHOSTDOWN), errors.Is(err, syscall.ENETUNREACH):
		return timedOut
	}
	return unsent
}

// failure says what the reply has in place of an answer or a denial, if it has neither.
func (r reply) failure() string {
	switch {
	case r.outcome == unsent:
		return "not asked"
	case r.outcome != replied:
		return "no answer"
	case r.message == nil:
		return r.flaw
	case r.message.Rcode == dns.RcodeSuccess, r.denies():
		return ""
	}
	if name, known := dns.RcodeToString[r.message.Rcode]; known {
		return name
	}
	return fmt.Sprintf("error %d", r.message.Rcode)
}

func (r reply) has(code int) bool { return r.message != nil && r.message.Rcode == code }

func (r reply) denies() bool { return r.has(dns.RcodeNameError) }

// blockedByACL reports whether the reply has the extended error (RFC 8914) with which CoreDNS's acl blocks or filters.
func (r reply) blockedByACL() bool {
	if r.message == nil || r.message.IsEdns0() == nil {
		return false
	}
	return slices.ContainsFunc(r.message.IsEdns0().Option, func(option dns.EDNS0) bool {
		extended, ok := option.(*dns.EDNS0_EDE)
		return ok && (extended.InfoCode == dns.ExtendedErrorCodeBlocked || extended.InfoCode == dns.ExtendedErrorCodeFiltered)
	})
}

// wrongAbout says what is wrong with an answer to the cluster question. If the address is not known, any will do.
func (r reply) wrongAbout(apiServer netip.Addr) string {
	if failure := r.failure(); failure != "" {
		return failure
	}
	switch addresses := r.addresses(); {
	case r.denies():
		return noSuchName
	case !apiServer.IsValid(), slices.Contains(addresses, apiServer):
		return ""
	case len(addresses) == 0:
		return noAddress
	default:
		return fmt.Sprintf("%s, not %s", addresses[0], apiServer)
	}
}

func (r reply) addresses() (addresses []netip.Addr) {
	for _, record := range r.message.Answer {
		var ip net.IP
		switch record := record.(type) {
		case *dns.A:
			ip = record.A
		case *dns.AAAA:
			ip = record.AAAA
		}
		if address, valid := netip.AddrFromSlice(ip); valid {
			addresses = append(addresses, address.Unmap())
		}
	}
	return addresses
}

// serial returns that of the cluster's zone. In CoreDNS it is the time of the last change that the pod saw.
// A cache with serve_stale gives an expired answer, and its old serial, with a TTL of zero.
func (r reply) serial(domain string) (uint32, bool) {
	for _, record := range r.message.Ns {
		if soa, ok := record.(*dns.SOA); ok && strings.EqualFold(soa.Hdr.Name, domain+".") {
			return soa.Serial, soa.Hdr.Ttl > 0 || soa.Minttl == 0
		}
	}
	return 0, false
}

// domain returns the cluster domain in an answer to the reverse question.
func (r reply) domain() (string, bool) {
	for _, record := range r.message.Answer {
		if pointer, ok := record.(*dns.PTR); ok {
			domain, found := strings.CutPrefix(strings.ToLower(pointer.Ptr), apiService+".svc.")
			if domain = strings.TrimSuffix(domain, "."); found && domain != "" {
				return domain, true
			}
		}
	}
	return "", false
}
