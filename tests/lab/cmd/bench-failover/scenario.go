package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/tests/lab"
)

const (
	oneReplica    = "one replica"
	threeReplicas = "three spread replicas"
	withDNSFloor  = "dnsfloor"
)

// scenario is one way of losing a node, or of a pod going wrong on a node that lives.
type scenario struct {
	Name, Title string
	Options     lab.Options
	// Victim is the index of the node to cut. The first leads dqlite, holds the
	// Lease and, if it has one, runs the API server that every member uses.
	Victim int
	// Leader is the index of the stacked control plane that leads etcd and the controller managers.
	Leader int
	// Fault, if set, strikes the victim's pods for as long as Lasts, and the node is not cut.
	Fault lab.Fault
	Lasts time.Duration
	// OnNode leaves the fault on the node, where it strikes any replacement too.
	OnNode bool
	// Rivals names the kinds of DNS that run beside dnsfloor's, and suffer the same cut.
	Rivals []string
	// Within is how soon the losses must end with dnsfloor.
	Within time.Duration
	// Most is how many queries dnsfloor may lose.
	Most int
	// Share is the most that dnsfloor may lose of what three spread replicas do.
	Share   float64
	Charted bool
}

func scenarios() []scenario { return append(deaths(), faults()...) }

func faults() []scenario {
	rivals := []string{threeReplicas}
	onPod := func(name, title string, fault lab.Fault, most int) scenario {
		return scenario{Name: name, Title: title, Victim: 1, Fault: fault, Lasts: 45 * time.Second, Rivals: rivals, Most: most}
	}
	onNode := func(name, title string, fault lab.Fault) scenario {
		return scenario{Name: name, Title: title, Victim: 1, Fault: fault, Lasts: 5 * time.Minute, OnNode: true, Rivals: rivals, Share: 1.0 / 6}
	}
	return []scenario{
		onPod("frozen", "One CoreDNS is frozen", lab.Frozen, 100),
		onPod("unreachable", "Other nodes cannot reach one pod, though its kubelet can", lab.Unreachable, 150),
		onPod("no-upstream", "One pod cannot reach its upstream", lab.NoUpstream, 300),
		onPod("stale", "One pod no longer hears from the API server, and a Service is made", lab.Stale, 300),
		onNode("unreachable-node", "Other nodes cannot reach any pod of one node", lab.Unreachable),
		onNode("no-upstream-node", "No pod of one node can reach the upstream", lab.NoUpstream),
		onNode("stale-node", "No pod of one node hears from the API server, and a Service is made", lab.Stale),
	}
}

func deaths() []scenario {
	both := []string{oneReplica, threeReplicas}
	return []scenario{{
		Name: "follower", Title: "A node dies",
		Victim: 1, Rivals: both, Within: 5 * time.Second, Share: 0.1,
	}, {
		Name: "leader", Title: "A node dies whose member led dqlite and held the Lease",
		Rivals: both, Within: 5 * time.Second, Share: 0.1, Charted: true,
	}, {
		Name: "api-server", Title: "One of three control planes dies: it ran the API server in use",
		Options: lab.Options{Stacked: true}, Leader: 1, Within: 5 * time.Second,
	}, {
		Name: "hard", Title: "One of three control planes dies: it ran the API server in use, and led etcd and the controller managers",
		Options: lab.Options{Stacked: true}, Rivals: []string{threeReplicas}, Within: 25 * time.Second, Share: 0.5, Charted: true,
	}, {
		Name: "short-lease", Title: "The hard case, with the controller managers' lease cut from 15 s to 5 s",
		Options: lab.Options{Stacked: true, Lease: 5 * time.Second}, Within: 15 * time.Second,
	}}
}

type result struct {
	scenario
	measurement
}

type measurement struct {
	Series []series
	// Marked is how long after the cut of a node its pod was seen to be marked.
	Marked time.Duration
	// Load is the machine's load average over the minute before the end.
	Load string
}

// series is the fate of the queries to one DNS, by when they were sent after the cut.
type series struct {
	Name       string
	Sent, Lost []time.Duration
}

func (s series) lastLoss() time.Duration {
	if len(s.Lost) == 0 {
		return 0
	}
	return s.Lost[len(s.Lost)-1]
}

func (s series) end() string {
	if watched := s.Sent[len(s.Sent)-1]; watched-s.lastLoss() < time.Second {
		return fmt.Sprintf("not in %.0f s", watched.Seconds())
	}
	return fmt.Sprintf("%.1f s", s.lastLoss().Seconds())
}

func (r result) series(name string) series {
	return r.Series[slices.IndexFunc(r.Series, func(s series) bool { return s.Name == name })]
}

// check holds dnsfloor to the scenario's aims.
func (r result) check() error {
	ours := r.series(withDNSFloor)
	var misses []error
	if len(ours.Lost) == 0 {
		misses = append(misses, fmt.Errorf("case %s: no query was lost, so the fault had no effect", r.Name))
	}
	if r.Most > 0 && len(ours.Lost) > r.Most {
		misses = append(misses, fmt.Errorf("case %s: %d queries were lost, and %d at most should be", r.Name, len(ours.Lost), r.Most))
	}
	if r.Within > 0 && ours.lastLoss() > r.Within {
		misses = append(misses, fmt.Errorf("case %s: losses went on for %s, and should end within %s", r.Name, ours.lastLoss(), r.Within))
	}
	if r.Share > 0 {
		if most := r.Share * float64(len(r.series(threeReplicas).Lost)); float64(len(ours.Lost)) > most {
			misses = append(misses, fmt.Errorf("case %s: %d queries were lost, and %.0f at most should be", r.Name, len(ours.Lost), most))
		}
	}
	return errors.Join(misses...)
}
