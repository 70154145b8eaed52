package plan

import (
	"fmt"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/finding"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/manifest"
	"github.com/dnsfloor/dnsfloor/internal/nodecache"
)

// facts are what every step of one plan knows. No step changes them.
type facts struct {
	Request
	// Derivation is known to every step but the first, which makes it.
	Derivation
	in       intent.Intent
	settings manifest.Manifest
	seen     Snapshot

	// memory is the last that was written. Unless ownsMemory is set, what it says was written is not this cluster's to lower.
	memory     Memory
	ownsMemory bool
	nodes      nodecache.Count
	// control is the number of control nodes.
	control int
}

func gather(in intent.Intent, seen Snapshot, request Request) *facts {
	p := &facts{Request: request, in: in, settings: in.Settings(), seen: seen}
	memory, known := seen.recall(in)
	if !known {
		memory.Original.Replicas = seen.Replicas()
	}
	_, hasRival := seen.Rival(in)
	takesOver := hasRival || in.Version.Before(memory.Version) || (in.Sizing != nil && in.Sizing.Standby)
	if p.memory, p.ownsMemory = memory, known && !takesOver; !p.ownsMemory {
		p.memory.Wrote = 0
	}
	p.seen.Nodes = seen.Nodes.For(p.settings.Policy.NodeSelector, seen.Deployment)
	p.nodes, p.control = p.countNodes(p.settings.Policy, notReadyGrace), p.withCurrentNodes().ControlNodes()
	return p
}

// Notes are what the steps of a plan have to say besides their actions.
type Notes struct {
	Findings []finding.Finding
	// NeedsConfirming is set when the plan might differ with a confirmed intent.
	NeedsConfirming bool
	// Wake is when time alone may change the plan. It is zero if never.
	Wake time.Time
}

// step is one part of a plan. It may add to the notes, and returns all else.
type step struct {
	*facts
	notes *Notes
}

func (p step) find(f finding.Finding) { p.notes.Findings = append(p.notes.Findings, f) }

// wakeAt has the plan made again at a moment, unless that is zero.
func (p step) wakeAt(moment time.Time) { p.notes.Wake = earliest(p.notes.Wake, moment) }

// reached reports whether a moment has come, and has the plan made again then if not.
func (p step) reached(moment time.Time) bool {
	if p.Now.Before(moment) {
		p.wakeAt(moment)
		return false
	}
	return true
}

// confirmed reports whether knowledge is whole and current, and asks for that if not.
func (p step) confirmed() bool {
	p.askToConfirm()
	return p.Confirmed
}

// askToConfirm has the plan made again from the database's intent, if that can be had.
func (p step) askToConfirm() { p.notes.NeedsConfirming = !p.Confirmed }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
