package failover

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

// drawWorld has each node on one side of a partition. Members mostly hear their
// own side and have lost the other, which makes markings common; the rest is noise.
func drawWorld(t *rapid.T, lost rune) (h vote, live map[types.UID]livePod, side map[string]bool) {
	const everyNode = "abcdefwx"
	side = map[string]bool{}
	for _, node := range everyNode {
		side[string(node)] = rapid.Bool().Draw(t, "side")
	}
	nodes := rapid.StringOfN(rapid.RuneFrom([]rune(everyNode)), 1, 8, -1).Draw(t, "nodes")
	var words strings.Builder
	for _, member := range everyNode[:rapid.IntRange(1, 6).Draw(t, "members")] {
		for _, node := range nodes {
			usual := lost
			if side[string(member)] == side[string(node)] {
				usual = '+'
			}
			words.WriteRune(rapid.SampledFrom([]rune(strings.Repeat(string(usual), 30)+"+k.1x?m")).Draw(t, "observation"))
		}
		words.WriteByte(' ')
	}
	h, live = stage(nodes, words.String()), map[types.UID]livePod{}
	for _, pod := range h.view.Pods {
		if state := rapid.SampledFrom([]rune("rrrrrrrrrnm-")).Draw(t, "live"); state != '-' {
			live[pod.UID] = livePod{ready: state == 'r', marked: state == 'm'}
		}
	}
	return h, live, side
}

// within returns the vote that a member on one side would hold.
func within(h vote, side map[string]bool, which bool) vote {
	h.reports = maps.Clone(h.reports)
	maps.DeleteFunc(h.reports, func(member string, _ report) bool { return side[member] != which })
	return h
}

// check runs a property on many worlds, and fails if none of them led to a marking.
func check(t *testing.T, property func(*rapid.T) (markings int)) {
	t.Helper()
	total := 0
	for range 30 {
		rapid.Check(t, func(t *rapid.T) { total += property(t) })
	}
	assert.Positive(t, total)
}

func TestEveryMarkingIsJustified(t *testing.T) {
	check(t, func(t *rapid.T) int {
		world, live, side := drawWorld(t, 'X')
		h := within(world, side, true)
		markings := decide(h, live)
		for _, m := range markings {
			require.True(t, live[m.UID].ready)
			require.NotContains(t, h.reports, m.Node, "the member on that node is alive")
			votes := 0
			for _, observer := range h.view.Members[:min(5, len(h.view.Members))] {
				if s := h.reports[observer.Name][m.UID]; s.Watched && s.Silent >= 3 {
					votes++
				} else if observer.Name != m.Node {
					votes--
				}
			}
			require.Positive(t, votes, "no majority")
			for _, seen := range h.reports {
				for _, pod := range h.view.Pods {
					require.False(t, pod.Node == m.Node && seen[pod.UID].Heard, "the node was heard")
				}
			}
		}
		return len(markings)
	})
}

func TestVotesInTurnNeverMarkOverHalfOrTheLastPod(t *testing.T) {
	check(t, func(t *rapid.T) int {
		world, live, side := drawWorld(t, 'X')
		count := func(holds func(livePod) bool) int {
			return len(slices.DeleteFunc(slices.Collect(maps.Values(live)), func(p livePod) bool { return !holds(p) }))
		}
		total := 0
		for _, which := range rapid.SliceOfN(rapid.Bool(), 2, 4).Draw(t, "turns") {
			for _, m := range decide(within(world, side, which), live) {
				live[m.UID] = livePod{marked: true}
				total++
				require.LessOrEqual(t, 2*count(func(p livePod) bool { return p.marked }), len(live))
				require.Positive(t, count(func(p livePod) bool { return p.ready }))
			}
		}
		return total
	})
}

// Both sides of a partition reach the API server, and read it at the same instant.
func TestVotesAtOnceNeverEmptyTheService(t *testing.T) {
	check(t, func(t *rapid.T) int {
		world, live, side := drawWorld(t, 'x')
		markings := slices.Concat(decide(within(world, side, true), live), decide(within(world, side, false), live))
		for _, m := range markings {
			delete(live, m.UID)
		}
		if len(markings) > 0 {
			require.True(t, slices.ContainsFunc(slices.Collect(maps.Values(live)), func(p livePod) bool { return p.ready }))
		}
		return len(markings)
	})
}

func TestDecisionIgnoresOrder(t *testing.T) {
	check(t, func(t *rapid.T) int {
		world, live, side := drawWorld(t, 'X')
		h := within(world, side, true)
		want := decide(h, live)
		h.view.Pods = rapid.Permutation(h.view.Pods).Draw(t, "pods")
		h.view.Members = rapid.Permutation(h.view.Members).Draw(t, "members")
		require.Equal(t, want, decide(h, live))
		return len(want)
	})
}
