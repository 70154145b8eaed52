package health

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// The types in this file travel between members. Fields may be added, but never change their meaning.

const (
	// keptFailures and keptSerials are more than any rule asks for.
	keptFailures = 10
	keptSerials  = 5
)

// instant is milliseconds on one member's monotonic clock, and zero is never.
// What is known of a question bears the instant at which it was asked.
type instant int64

func (i instant) since(earlier instant) time.Duration {
	return time.Duration(i-earlier) * time.Millisecond
}

// report is all that one observer knows.
type report struct {
	Now instant `json:"now"`
	// Domain is the cluster domain, if it is known.
	Domain string `json:"domain,omitempty"`
	// Upstream is set if any pod has lately resolved an outside name, and Flaky if one has also failed to, briefly.
	Upstream bool                      `json:"upstream,omitempty"`
	Flaky    bool                      `json:"flaky,omitempty"`
	Pods     map[types.UID]observation `json:"pods"`
}

// observation is what one observer knows of one pod.
type observation struct {
	// Heard is the last question that had any reply. Misses counts those since, from Missed on.
	Heard  instant `json:"heard,omitempty"`
	Missed instant `json:"missed,omitempty"`
	Misses int     `json:"misses,omitempty"`
	// Rejected is set if one of those met a closed port.
	Rejected bool `json:"rejected,omitempty"`
	// RecentMisses counts the misses among the last 32 questions.
	RecentMisses int `json:"lost,omitempty"`
	// NodeReached is set if any pod on this one's Node has ever replied.
	NodeReached bool          `json:"node_reached,omitempty"`
	Latency     time.Duration `json:"latency,omitempty"`
	// Resolved is set once the pod has resolved an outside name.
	Resolved bool `json:"resolved,omitempty"`
	// Blocked is set while the pod says that an acl keeps this observer out.
	Blocked bool `json:"blocked,omitempty"`

	Cluster series `json:"cluster,omitzero"`
	Outside series `json:"outside,omitzero"`
	// Newest has an error for each time that the pod denied the newest Service.
	Newest  series    `json:"newest,omitzero"`
	Serials []reading `json:"serials,omitempty"`
	// BeforeFault is the reading from before the pod began to fail, which later ones push out of Serials.
	BeforeFault reading `json:"before_fault,omitzero"`
}

// series is the last right answer to one kind of question, and the failures since.
type series struct {
	Good   instant   `json:"good,omitempty"`
	Errors []instant `json:"errors,omitempty"`
	// Timeouts are those of a pod that replied to something else meanwhile.
	Timeouts []instant `json:"timeouts,omitempty"`
	// Failed is the last error, even if it came before Good.
	Failed instant `json:"failed,omitempty"`
	// Detail describes the last error.
	Detail string `json:"detail,omitempty"`
}

// reading is a zone's serial, and when it was first and last seen.
type reading struct {
	Serial uint32  `json:"serial"`
	First  instant `json:"first"`
	Last   instant `json:"last"`
}

// merge adds what another series knows. It shares no memory with either.
func (s series) merge(other series) series {
	merged := series{Good: max(s.Good, other.Good), Failed: max(s.Failed, other.Failed)}
	merged.Errors = failuresAfter(merged.Good, s.Errors, other.Errors)
	merged.Timeouts = failuresAfter(merged.Good, s.Timeouts, other.Timeouts)
	if len(merged.Errors) > 0 {
		if merged.Detail = s.Detail; other.Failed >= s.Failed {
			merged.Detail = other.Detail
		}
	}
	return merged
}

// failuresAfter keeps the first failure after good, and the latest ones.
func failuresAfter(good instant, a, b []instant) []instant {
	failures := slices.DeleteFunc(slices.Concat(a, b), func(at instant) bool { return at <= good })
	slices.Sort(failures)
	if extra := len(failures) - keptFailures; extra > 0 {
		return slices.Delete(failures, 1, 1+extra)
	}
	return failures
}

func (s series) failures() int { return len(s.Errors) + len(s.Timeouts) }

// span returns the first and the last failure.
func (s series) span() (first, last instant) {
	if s.failures() == 0 {
		return 0, 0
	}
	all := slices.Concat(s.Errors, s.Timeouts)
	return slices.Min(all), slices.Max(all)
}

// mergeReadings returns the latest readings, oldest first.
func mergeReadings(a, b []reading) []reading {
	merged := slices.Clone(a)
	for _, r := range b {
		if at := slices.IndexFunc(merged, func(m reading) bool { return m.Serial == r.Serial }); at >= 0 {
			merged[at].First, merged[at].Last = min(merged[at].First, r.First), max(merged[at].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	slices.SortFunc(merged, func(a, b reading) int { return int(a.Last - b.Last) })
	return merged[max(0, len(merged)-keptSerials):]
}

// moveTo puts a peer's report on this member's clock, so that the members' clocks need not agree.
func (r *report) moveTo(now instant) {
	move := func(instants ...*instant) {
		for _, i := range instants {
			if *i != 0 {
				*i += now - r.Now
			}
		}
	}
	for uid, o := range r.Pods {
		move(&o.Heard, &o.Missed, &o.Cluster.Good, &o.Outside.Good, &o.Newest.Good, &o.Cluster.Failed, &o.Outside.Failed, &o.Newest.Failed)
		for _, failures := range [][]instant{o.Cluster.Errors, o.Cluster.Timeouts, o.Outside.Errors, o.Outside.Timeouts, o.Newest.Errors, o.Newest.Timeouts} {
			for i := range failures {
				move(&failures[i])
			}
		}
		move(&o.BeforeFault.First, &o.BeforeFault.Last)
		for i := range o.Serials {
			move(&o.Serials[i].First, &o.Serials[i].Last)
		}
		r.Pods[uid] = o
	}
	r.Now = now
}
