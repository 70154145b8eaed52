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

// scenario is one way of losing a node.
type scenario struct {
	Name, Title string
	Options     lab.Options
	// Victim is the index of the node to cut. The first leads dqlite, holds the
	// Lease and, if it has one, runs the API server that every member uses.
	Victim int
	// Rivals names the kinds of DNS that run beside dnsfloor's, and suffer the same cut.
	Rivals []string
	// Within is how soon the losses must end with dnsfloor.
	Within time.Duration
	// Share is the most that dnsfloor may lose of what three spread replicas do.
	Share   float64
	Charted bool
}

func scenarios() []scenario {
	both := []string{oneReplica, threeReplicas}
	shortLease := []string{"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=1s"}
	return []scenario{{
		Name: "follower", Title: "A node dies",
		Victim: 1, Rivals: both, Within: 5 * time.Second, Share: 0.1,
	}, {
		Name: "leader", Title: "A node dies whose member led dqlite and held the Lease",
		Rivals: both, Within: 5 * time.Second, Share: 0.1, Charted: true,
	}, {
		Name: "api-server", Title: "One of three control planes dies: it ran the API server in use",
		Options: lab.Options{Stacked: true, Leader: 1}, Within: 5 * time.Second,
	}, {
		Name: "hard", Title: "One of three control planes dies: it ran the API server in use, and led etcd and the controller managers",
		Options: lab.Options{Stacked: true}, Rivals: []string{threeReplicas}, Within: 25 * time.Second, Share: 0.5, Charted: true,
	}, {
		Name: "short-lease", Title: "The hard case, with the controller managers' lease cut from 15 s to 5 s",
		Options: lab.Options{Stacked: true, ControllerFlags: shortLease}, Within: 15 * time.Second,
	}}
}

type result struct {
	scenario
	measurement
}

type measurement struct {
	Series []series
	// Marked is how long after the cut the pod was seen to be marked.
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
		misses = append(misses, fmt.Errorf("case %s: no query was lost, so the cut had no effect", r.Name))
	}
	if ours.lastLoss() > r.Within {
		misses = append(misses, fmt.Errorf("case %s: losses went on for %s, and should end within %s", r.Name, ours.lastLoss(), r.Within))
	}
	if slices.Contains(r.Rivals, threeReplicas) {
		if most := r.Share * float64(len(r.series(threeReplicas).Lost)); float64(len(ours.Lost)) > most {
			misses = append(misses, fmt.Errorf("case %s: %d queries were lost, and %.0f at most should be", r.Name, len(ours.Lost), most))
		}
	}
	return errors.Join(misses...)
}
