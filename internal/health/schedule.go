package health

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// The observers take turns by the wall clock, so that between them they ask a pod one counted question
// a second, and one in five of those is for its upstream. Clocks that disagree make the gaps uneven, and no more.

const (
	tick = 500 * time.Millisecond
	// perTick is an observer's budget of 20 queries a second, pings included.
	perTick = 10
	// restRate is the most counted questions a second that an observer asks while all is well.
	restRate = 4
	// fewPods are pinged at every tick. Each of more carries less, and can wait until it has missed a question.
	fewPods = 6
	// mostDoubted is how many pods at a time are asked as often as those of a small cluster.
	mostDoubted = 4
	// doubtFor is for how long the acting member's interest in a pod lasts.
	doubtFor = 3 * time.Second
	// upstreamRetry spares the log of a pod that has no upstream, where each outside question is an error.
	upstreamRetry = 3 * time.Minute
)

// cycle is the order of the counted questions that a pod gets.
func cycle() [5]kind { return [5]kind{outside, cluster, freshness, cluster, freshness} }

// schedule returns the probes of one tick.
func (p *prober) schedule(now instant, wall time.Time) []probe {
	var probes []probe
	doubted := p.doubted(now)
	for _, t := range doubted {
		probes = append(probes, p.probe(t, ping, now))
	}
	// The order turns, so that a spent budget never leaves out the same pods.
	for i := 0; i < len(p.targets) && len(probes) < perTick; i++ {
		t := p.targets[(p.next+i)%len(p.targets)]
		turn, k := p.turnOf(t, slices.Contains(doubted, t), wall)
		switch {
		case !t.introduced && len(probes)+3 <= perTick:
			probes = append(probes, p.introduce(t, now)...)
		case !t.introduced, turn == t.turn:
			continue
		case t.turn == 0: // A check or a report has introduced it, which was its turn.
		case k != outside || p.hasUpstream(now) || now.since(t.outsideAsked) >= upstreamRetry:
			probes = append(probes, p.probe(t, k, now))
		}
		t.turn = turn
	}
	if len(doubted) == 0 && len(p.targets) > fewPods {
		p.next++
		return probes
	}
	for range min(len(p.targets), perTick-len(probes)) {
		if t := p.targets[p.next%len(p.targets)]; !slices.Contains(doubted, t) {
			probes = append(probes, p.probe(t, ping, now))
		}
		p.next++
	}
	return probes
}

// introduce asks a new pod one of each question, so that it has a verdict at once.
func (p *prober) introduce(t *target, now instant) []probe {
	t.introduced = true
	return []probe{p.probe(t, cluster, now), p.probe(t, outside, now), p.probe(t, freshness, now)}
}

// turnOf numbers the lap that a pod is in, and says what this observer asks it in that lap.
func (p *prober) turnOf(t *target, doubted bool, wall time.Time) (int64, kind) {
	index, count := int64(p.index), int64(p.count)
	lap, offset := count*time.Second.Milliseconds(), int64(0)
	if slow := int64(len(p.targets)) * time.Second.Milliseconds() / restRate; slow > lap && !doubted {
		lap, offset = slow, t.offset
	}
	turn := (wall.UnixMilli() + offset - index*lap/count) / lap
	kinds, step := cycle(), count
	if step == int64(len(kinds)) {
		step-- // Otherwise each observer would always ask the same, and one that is down would leave a question unasked.
	}
	return turn, kinds[(turn*step+index)%int64(len(kinds))]
}

func (p *prober) probe(t *target, k kind, now instant) probe {
	sent := probe{question: question{kind: ping}, target: t, address: t.pod.Address, asked: now, domain: p.domain}
	switch {
	case k == cluster:
		sent.question = clusterQuestion(p.domain, p.view.APIServer)
	case k == outside:
		sent.question, t.outsideAsked = outsideQuestion(), now
	case k == freshness && p.seeksDomain():
		sent.question = reverseQuestion(p.view.APIServer)
	case k == freshness:
		t.freshnessAsked++
		sent.question = freshnessQuestion(cmp.Or(p.view.NewestService, apiService), p.domain, p.index, t.freshnessAsked)
	}
	return sent
}

// seeksDomain reports whether the domain is to be found, and no pod answers for the one in use.
func (p *prober) seeksDomain() bool {
	return p.view.Domain == "" && p.view.APIServer.IsValid() &&
		!slices.ContainsFunc(p.targets, func(t *target) bool { return t.Cluster.Good != 0 && len(t.Cluster.Errors) == 0 })
}

// doubt has pods watched closely for a moment.
func (p *prober) doubt(pods []types.UID, now instant) {
	for _, uid := range pods {
		if t := p.byUID[uid]; t != nil {
			t.doubted = now
		}
	}
}

// doubted returns a few pods that the acting member has asked about, or that this observer suspects.
func (p *prober) doubted(now instant) []*target {
	doubted := p.suspects(now)
	for _, t := range p.targets {
		if t.doubted != 0 && now.since(t.doubted) < doubtFor && len(doubted) < mostDoubted && !slices.Contains(doubted, t) {
			doubted = append(doubted, t)
		}
	}
	return doubted
}

// suspects returns a few pods that may be outliers. There are none if most pods fail alike, as behind a network policy.
func (p *prober) suspects(now instant) (suspects []*target) {
	upstream, failing := p.hasUpstream(now), 0
	var lead []reading
	for _, t := range p.targets {
		if len(t.Serials) > 0 && (lead == nil || latest(t.Serials).Serial > latest(lead).Serial) {
			lead = t.Serials
		}
	}
	for _, t := range p.targets {
		if t.Misses > 0 || t.Cluster.failures() > 0 || t.Newest.failures() > 0 || (upstream && t.Outside.failures() > 0) ||
			movesSince(t.Serials, lead) >= staleMoves {
			if failing++; len(suspects) < mostDoubted {
				suspects = append(suspects, t)
			}
		}
	}
	if 2*failing > len(p.targets) {
		return nil
	}
	return suspects
}
