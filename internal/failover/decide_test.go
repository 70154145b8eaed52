package failover

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"
)

var observations = map[rune]observation{
	'+': {Watched: true, Replies: true, Heard: true},
	'k': {Watched: true, Heard: true}, // only the kubelet answers
	'.': {Watched: true, Replies: true},
	'1': {Watched: true, Silent: 1},
	'x': {Watched: true, Silent: silentRounds},
	'X': {Watched: true, Silent: tiedRounds},
	'?': {Silent: tiedRounds}, // never reached
	'm': {Watched: true, Silent: silentRounds, Marked: true},
}

// stage builds a vote. Each letter of nodes is the node of one pod, named 0,
// 1 and so on. Members are named after their nodes, a, b and so on, and each has
// a word with one of the observations for each pod, or "-" if it cannot be reached.
func stage(nodes, words string) vote {
	h := vote{view: View{NodeOf: map[string]string{}}, reports: map[string]report{}}
	for i, node := range nodes {
		name := fmt.Sprint(i)
		h.view.Pods = append(h.view.Pods, Pod{Name: name, UID: types.UID(name), Node: string(node), IP: "127.0.0.1", Port: 53, Kubelet: "k:1", Ready: true})
	}
	for i, word := range strings.Fields(words) {
		name := string(rune('a' + i))
		h.view.Members = append(h.view.Members, Member{Name: name})
		h.view.NodeOf[name] = name
		if word == "-" {
			continue
		}
		h.reports[name] = report{}
		for pod, letter := range word {
			h.reports[name][h.view.Pods[pod].UID] = observations[letter]
		}
	}
	return h
}

func TestDecide(t *testing.T) {
	for _, c := range []struct {
		name, nodes, words string
		// live has r for a pod that is ready, n for not ready, m for marked, - for gone.
		live, want string
	}{
		{"a member's node dies", "abc", "- x++ x++", "rrr", "0"},
		{"a worker dies", "wxy", "+x+ +x+ +x+", "rrr", "1"},
		{"a worker dies while a member is down", "wxy", "+x+ - +x+", "rrr", "1"},
		{"one of two observers is not sure yet", "abc", "- x++ 1++", "rrr", ""},
		{"one member is cut off from the others", "abc", "+XX - -", "rrr", ""},
		{"one observer still hears the node", "wxy", "x++ x++ +++", "rrr", ""},
		{"the member on the node answers", "abc", ".++ x++ x++", "rrr", ""},
		{"the pod is slow and its kubelet answers", "wxy", "k++ k++ k++", "rrr", ""},
		{"another pod on the node answers", "wwxy", "x+++ x+++ x+++", "rrrr", ""},
		{"the pod was never reached", "wxy", "?++ ?++ ?++", "rrr", ""},
		{"the kubelet undid a marking", "wxy", "m++ x++ x++", "rrr", ""},
		{"every pod is silent", "wxy", "xxx xxx xxx", "rrr", ""},
		{"the other pods have not been heard lately", "wxy", "x.. x.. x..", "rrr", ""},
		{"the other pods refuse queries", "wxy", "xkk xkk xkk", "rrr", ""},
		{"the other pods are not ready after all", "abc", "- x++ x++", "rn-", ""},
		{"the pod has been marked meanwhile", "abc", "- x++ x++", "mrr", ""},
		{"two of three are dead", "wxy", "xx+ xx+ xx+", "rrr", "0"},
		{"two of three are dead, and one is marked", "wxy", "xx+ xx+ xx+", "rmr", ""},
		{"two of four were on the dead node", "aabc", "- xx++ xx++", "rrrr", "01"},
		{"two members: the second dies", "ab", "+x -", "rr", "1"},
		{"two members: the first dies, and the second gives way", "ab", "- x+", "rr", ""},
		{"two members: the second has waited", "ab", "- X+", "rr", "0"},
		{"two members: the first was quicker", "ab", "- X+", "rm", ""},
		{"one member: a worker dies", "aw", "+x", "rr", "1"},
		{"one member has no say about its own node", "aw", "X+", "rr", ""},
		{"only five members observe", "wx", "x+ x+ - - - x+ x+", "rr", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := stage(c.nodes, c.words)
			live := map[types.UID]livePod{}
			for i, state := range c.live {
				if state != '-' {
					live[h.view.Pods[i].UID] = livePod{ready: state == 'r', marked: state == 'm'}
				}
			}
			var marked strings.Builder
			for _, marking := range decide(h, live) {
				marked.WriteString(marking.Pod)
			}
			assert.Equal(t, c.want, marked.String())

			h.view.Off = "paused"
			assert.Empty(t, decide(h, live))
		})
	}
}

func TestCover(t *testing.T) {
	for _, c := range []struct {
		nodes, words string
		armed        bool
		reason       string
	}{
		{"abc", "+++ +++ +++", true, ""},
		{"ab", "++ ++", true, ""},
		{"aw", "++", true, "the loss of a would be left to Kubernetes: no member runs on another node"},
		{"abc", "+++ - -", false, "the loss of a would be left to Kubernetes: too few observers are left without b, c"},
		{"wx", "?? ?? ??", false, "the loss of w would be left to Kubernetes: " +
			"too few observers on other nodes (0 of 3) can reach both pod 0 (UDP 127.0.0.1:53) and its kubelet (TCP k:1)"},
		{"wx", "kk kk kk", false, "the loss of w would be left to Kubernetes: no ready DNS pod on another node answers the observers"},
		{"wxy", "m++ x++ x++", true, "the loss of w would be left to Kubernetes: its kubelet undid the marking of pod 0, which is still silent"},
	} {
		armed, reason := stage(c.nodes, c.words).armed()
		assert.Equal(t, c.armed, armed, c.words)
		assert.Equal(t, c.reason, reason, c.words)
	}
}
