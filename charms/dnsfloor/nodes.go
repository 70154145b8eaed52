package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dnsfloor/dnsfloor/internal/api"
	"github.com/dnsfloor/dnsfloor/internal/count"
	"github.com/dnsfloor/dnsfloor/internal/intent"
	"github.com/dnsfloor/dnsfloor/internal/intent/manifest"
	"github.com/dnsfloor/dnsfloor/internal/intent/nodelist"
)

// listSource is a system whose socket lists the nodes, under its name in the nodes-from option.
type listSource struct{ name, socket string }

// listSources has the best first: Sunbeam knows of a machine before Kubernetes does.
var listSources = []listSource{{"sunbeam", nodelist.SunbeamSocket}, {"k8s", nodelist.KubernetesSocket}}

// socketLimit is short because every hook asks, and holds up the machine's other hooks meanwhile.
const socketLimit = 5 * time.Second

var errSlowSocket = fmt.Errorf("no answer in %s", socketLimit)

// onMachine is a path at which another program keeps something. Tests move the root.
func onMachine(path string) string { return filepath.Join(os.Getenv("DNSFLOOR_MACHINE_ROOT"), path) }

// listSummary is what a unit tells its peers of its machine's list. A change wakes them, so they all read theirs again.
type listSummary struct {
	Source string `json:"source"`
	// Control counts the list's control nodes, and is zero while the unit cannot read or import it.
	Control int `json:"control"`
}

// compare is negative if s is the better list. Of two from one system the longer wins, so that DNS shrinks only when all units agree.
func (s listSummary) compare(other listSummary) int {
	rank := func(name string) int {
		return slices.IndexFunc(listSources, func(source listSource) bool { return source.name == name })
	}
	return cmp.Or(cmp.Compare(rank(s.Source), rank(other.Source)), cmp.Compare(other.Control, s.Control))
}

// importer returns the member with the best list, which need not be the leader.
func (p *peers) importer() (best string) {
	for _, unit := range p.units() {
		if data := p.byUnit[unit]; data.Member && data.List.Source != "" && (best == "" || data.List.compare(p.byUnit[best].List) < 0) {
			best = unit
		}
	}
	return best
}

// importNodes keeps the record in step with the machine's list, which the confined snap cannot fetch itself.
// DNS is held whether or not this works, so a failure is only a note.
func (u *unit) importNodes(ctx context.Context) error {
	if u.peers == nil {
		return nil
	}
	own := &u.peers.own.List
	if !u.isMember() || !u.daemon.Quorum || u.options.Restore {
		own.Control = 0
		return nil
	}
	text, summary, err := readBestList(ctx, u.options.listSources, own.Source)
	if *own = summary; err != nil {
		u.note("%v", err)
	}
	if own.Control == 0 {
		return nil
	}

	if importer := u.peers.importer(); importer != u.hook.Unit {
		if theirs := u.peers.byUnit[importer].List; theirs.Source == own.Source && theirs.Control != own.Control {
			u.note("keeping the %d control nodes that %s sees, against %d here", theirs.Control, importer, own.Control)
		}
		return nil
	}
	if err := u.importList(ctx, text); err != nil {
		own.Control = 0
		u.note("cannot record the nodes of %s: %v", own.Source, err)
		return nil
	}
	u.observe(ctx)
	return nil
}

// importList records a list. One that the charm merely found may be of the machines' own Kubernetes while
// the kubeconfig is for another, so it must not stop a labelled Node from counting that no list has ever had.
func (u *unit) importList(ctx context.Context, text []byte) error {
	if u.options.NodesFrom == "auto" {
		list, err := nodelist.Parse(bytes.NewReader(text))
		if err != nil {
			return err
		}
		nodes, err := query[[]api.Node](ctx, "node list")
		if err != nil {
			return err
		}
		for _, node := range nodes {
			if node.Source == intent.FromLabel && !manifest.Lists(list.Nodes, node.Name) {
				return fmt.Errorf("it lacks the control-plane Node %s; set nodes-from to %s if it is this cluster's list, and otherwise to none",
					node.Name, u.peers.own.List.Source)
			}
		}
	}
	_, err := dnsfloor(ctx, string(text), "node", "import", "-")
	return err
}

// readBestList never falls back from the source that was read last, since another's list would replace its import during a mere outage.
func readBestList(ctx context.Context, sources []listSource, last string) (text []byte, summary listSummary, failure error) {
	for _, source := range sources {
		text, control, err := source.read(ctx)
		if err == nil {
			return text, listSummary{source.name, control}, nil
		}
		err = fmt.Errorf("cannot read the nodes of %s: %w", source.name, err)
		if source.name == last {
			return nil, listSummary{Source: last}, err
		}
		if failure == nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return nil, listSummary{}, failure
}

func (s listSource) read(ctx context.Context) (text []byte, control int, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, socketLimit, errSlowSocket)
	defer cancel()
	if text, err = nodelist.Fetch(ctx, onMachine(s.socket)); err != nil {
		return nil, 0, err
	}
	list, err := nodelist.Parse(bytes.NewReader(text))
	control = count.If(list.Nodes, func(node manifest.Node) bool { return intent.Node{Roles: node.Roles}.IsControl() })
	if err == nil && control == 0 {
		err = errors.New("it lists no control node")
	}
	return text, control, err
}
