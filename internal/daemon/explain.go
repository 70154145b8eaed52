package daemon

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/utils/ptr"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/plan"
	"github.com/dnsfloor/dnsfloor/internal/policy"
)

// Hypothesis explains the floor of an imagined cluster, whose every Node can host DNS.
func Hypothesis(m manifest.Manifest, control, nodes, cores int) api.Explanation {
	return explanation(m, policy.Counts{Control: control, Nodes: nodes, Cores: cores, Hosts: nodes})
}

func explanation(m manifest.Manifest, counts policy.Counts) api.Explanation {
	return api.Explanation{Result: m.Policy.Floor(counts), Counts: counts, Policy: m.Policy, LeftOut: []plan.LeftOut{}}
}

func (d *daemon) explain(r *http.Request, q api.Question) (api.Explanation, error) {
	in, err := d.supposedIntent(r, q)
	if err != nil {
		return api.Explanation{}, err
	}
	if q.Nodes != nil && q.Cores != nil {
		return Hypothesis(in.Settings(), ptr.Deref(q.Control, in.ControlNodes()), *q.Nodes, *q.Cores), nil
	}
	s, err := d.liveSession(r.Context())
	if err != nil {
		return api.Explanation{}, fmt.Errorf("cannot count the Nodes: %w, or give --control, --nodes and --cores", err)
	}

	var p plan.Plan
	var leftOut []plan.LeftOut
	if err := s.mirror.View(func(seen plan.Observation) {
		now := time.Now()
		p, leftOut = plan.Decide(in, seen, plan.Occasion{Now: now}), seen.Nodes.LeftOut(in, now)
	}); err != nil {
		return api.Explanation{}, unreachable(err)
	}
	if p.Refusal != nil && p.Refusal.Code == plan.TargetMissing {
		return api.Explanation{}, *p.Refusal
	}

	counts := p.Counts
	counts.Control, counts.Cores = ptr.Deref(q.Control, counts.Control), ptr.Deref(q.Cores, counts.Cores)
	if q.Nodes != nil || q.Cores != nil {
		counts.Ceiling = 0 // That of the real Nodes says nothing about imagined ones.
	}
	if q.Nodes != nil {
		counts.Nodes, counts.Hosts, leftOut = *q.Nodes, *q.Nodes, []plan.LeftOut{}
		if counts.Cap != 0 {
			counts.Cap = max(1, *q.Nodes)
		}
	}
	answer := explanation(in.Settings(), counts)
	if answer.LeftOut = leftOut; q == (api.Question{}) && p.Floor != answer.Floor {
		answer.Pinned = p.Floor
	}
	return answer, nil
}

// supposedIntent is the intent as it would be with the question's manifest.
func (d *daemon) supposedIntent(r *http.Request, q api.Question) (plan.Intent, error) {
	if min(ptr.Deref(q.Control, 0), ptr.Deref(q.Nodes, 0), ptr.Deref(q.Cores, 0)) < 0 {
		return plan.Intent{}, badRequest(errors.New("a count cannot be negative"))
	}
	m, err := parseManifest(q.Manifest)
	if err != nil {
		return plan.Intent{}, err
	}
	in, err := d.recentIntent(r.Context())
	if err != nil || m == nil {
		return in, err
	}
	in, err = in.WithManifest(*m)
	return in, badRequest(err)
}
