package health

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
	"k8s.io/apimachinery/pkg/types"

	"github.com/dnsfloor/dnsfloor/internal/observer"
)

var apiServerIP = netip.MustParseAddr("127.11.0.1")

// server answers as CoreDNS does.
type server struct {
	domain string
	serial uint32
	// expired is the serial that a cache with serve_stale gives in place of that, if any.
	expired uint32
	// lacks is a Service that it has not heard of.
	lacks string
	// upstream is the code that it gives for outside names, and broken the one for all names.
	upstream, broken int
	address          netip.Addr
	// acl is the extended error with which it blocks or filters every question, if any.
	acl uint16
}

func newServer() *server {
	return &server{domain: usualDomain, serial: 1000, upstream: dns.RcodeNameError, address: apiServerIP}
}

func (s *server) answer(query *dns.Msg) *dns.Msg {
	q, m := query.Question[0], new(dns.Msg).SetReply(query)
	record := func(format string, args ...any) []dns.RR {
		rr, _ := dns.NewRR(fmt.Sprintf(format, args...))
		return []dns.RR{rr}
	}
	switch {
	case s.acl != 0:
		m.SetEdns0(4096, true).IsEdns0().Option = []dns.EDNS0{&dns.EDNS0_EDE{InfoCode: s.acl}}
		if s.acl == dns.ExtendedErrorCodeBlocked {
			m.Rcode = dns.RcodeRefused
		}
	case s.broken != 0:
		m.Rcode = s.broken
	case q.Qtype == dns.TypePTR:
		m.Answer = record("%s PTR %s", q.Name, APIServerName(s.domain))
	case !strings.HasSuffix(q.Name, "."+s.domain+"."):
		m.Rcode = s.upstream
	case q.Name == APIServerName(s.domain) && q.Qtype == dns.TypeA:
		m.Answer = record("%s A %s", q.Name, s.address)
	default:
		m.Ns = record("%s. SOA ns. host. %d 1 1 1 1", s.domain, s.serial)
		if s.expired != 0 {
			m.Ns = record("%s. 0 SOA ns. host. %d 1 1 1 30", s.domain, s.expired)
		}
		if q.Name == serviceName(s.lacks, s.domain) || q.Qtype == dns.TypeA {
			m.Rcode = dns.RcodeNameError
		}
	}
	return m
}

// simulation runs real probers and the real judge on a clock of its own, with no network.
type simulation struct {
	view    View
	servers []*server
	probers []*prober
	random  *rand.Rand
	now     instant
	pending []arrival
	// path says what becomes of a packet from an observer to a pod.
	path func(observer, pod int) outcome
	// upstreamLoss is the share of outside questions that fail by chance.
	upstreamLoss float64
	down         map[int]bool
	// wakes is when each observer next sends probes.
	wakes map[int]instant
	// asked counts the questions to each pod by kind, and sent those of each observer.
	asked []map[kind]int
	sent  []int
}

type arrival struct {
	at     instant
	prober *prober
	probe  probe
	reply  reply
}

// simulate puts pod i and member i on Node i.
func simulate(seed uint64, members, pods int) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 1)), down: map[int]bool{}, wakes: map[int]instant{}, sent: make([]int, members)}
	s.now = instant(1_700_000_000_000 + s.random.Int64N(60_000))
	s.path = func(int, int) outcome { return replied }
	s.view = View{NodeOf: map[string]string{}, APIServer: apiServerIP, NewestService: "web.default"}
	for i := range members {
		name := fmt.Sprint("m", i)
		s.view.Members, s.view.NodeOf[name] = append(s.view.Members, observer.Member{Name: name}), fmt.Sprint("node", i)
		s.probers = append(s.probers, newProber())
	}
	for i := range pods {
		s.view.Pods = append(s.view.Pods, Pod{Name: fmt.Sprint("pod", i), UID: types.UID(fmt.Sprint(i)), Node: fmt.Sprint("node", i), Address: fmt.Sprint(i)})
		s.servers, s.asked = append(s.servers, newServer()), append(s.asked, map[kind]int{})
	}
	return s
}

func (s *simulation) ask(member int, sent probe) {
	pod := slices.IndexFunc(s.view.Pods, func(p Pod) bool { return p.Address == sent.address })
	s.asked[pod][sent.kind]++
	s.sent[member]++
	r, delay := reply{outcome: s.path(member, pod), took: time.Millisecond}, time.Millisecond
	switch query, _, _ := sent.pack(); {
	case r.outcome == timedOut:
		delay = sent.timeout()
	case r.outcome == replied && query != nil:
		if r.message = s.servers[pod].answer(query); sent.kind == outside && s.random.Float64() < s.upstreamLoss {
			r.message.Rcode = dns.RcodeServerFailure
		}
		if sent.kind == outside && r.has(dns.RcodeServerFailure) {
			delay = 4 * time.Second
		}
	}
	s.pending = append(s.pending, arrival{s.now + instant(delay.Milliseconds()), s.probers[member], sent, r})
}

// step lets one tick pass, and returns what the acting member would then conclude.
func (s *simulation) step() Judgement {
	var failing []types.UID
	for i, p := range s.probers {
		view := s.view
		view.Self = view.Members[i].Name
		if p.follow(view); s.down[i] || s.now < s.wakes[i] {
			continue
		}
		probes, rest := p.schedule(s.now, time.UnixMilli(int64(s.now)))
		s.wakes[i] = s.now + instant(rest.Milliseconds())
		for _, sent := range probes {
			s.ask(i, sent)
		}
		for _, t := range p.failingPods(s.now) {
			failing = append(failing, t.pod.UID)
		}
	}
	s.now += instant(tick.Milliseconds())
	slices.SortStableFunc(s.pending, func(a, b arrival) int { return int(a.at - b.at) })
	for ; len(s.pending) > 0 && s.pending[0].at <= s.now; s.pending = s.pending[1:] {
		s.pending[0].prober.record(s.pending[0].probe, s.pending[0].reply)
	}
	reports := map[string]report{}
	for i, p := range s.probers {
		if !s.down[i] {
			p.prioritize(failing, s.now)
			reports[s.view.Members[i].Name] = p.report(s.now)
		}
	}
	j := judge(s.view, reports, 0, s.now)
	for i := range j.Results {
		j.Results[i].Outlier = j.Results[i].Outlier && (len(failing) > 0 || s.view.Replacing) // Otherwise nobody would have judged.
	}
	return j
}

// run returns the last judgement, and how long it took each pod that became an outlier. each runs before every tick.
func (s *simulation) run(d time.Duration, each ...func(elapsed time.Duration)) (last Judgement, outliers map[string]time.Duration) {
	outliers = map[string]time.Duration{}
	for elapsed := time.Duration(0); elapsed < d; elapsed += tick {
		for _, do := range each {
			do(elapsed)
		}
		last = s.step()
		for _, r := range last.Results {
			if r.Outlier && outliers[r.Name] == 0 {
				outliers[r.Name] = elapsed + tick
			}
		}
	}
	return last, outliers
}

// cut loses the packets for which lost holds.
func (s *simulation) cut(as outcome, lost func(observer, pod int) bool) {
	s.path = func(observer, pod int) outcome {
		if lost(observer, pod) {
			return as
		}
		return replied
	}
}

// change has every pod but those named see a change in Kubernetes.
func (s *simulation) change(but ...int) {
	for i, server := range s.servers {
		if !slices.Contains(but, i) {
			server.serial = uint32(s.now / 1000)
		}
	}
}

func (s *simulation) eachServer(do func(*server)) {
	for _, server := range s.servers {
		do(server)
	}
}

func verdictsOf(j Judgement) string {
	var verdicts []string
	for _, r := range j.Results {
		verdicts = append(verdicts, string(r.Verdict))
	}
	return strings.Join(verdicts, " ")
}
