package failover

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// reportTimeout is for how long State waits for an observer.
const reportTimeout = time.Second

// State reports whether the pods of a dead node would be marked, and if not, why.
// When that holds for some nodes only, it is armed and the reason names one that
// is left out. It asks the observers, which takes a second if one of them is down.
func (w *Watcher) State() (armed bool, reason string) {
	view := w.config.View()
	if obstacle := view.obstacle(); obstacle != "" {
		return false, obstacle
	}
	return w.gatherReports(context.Background(), view, nil, reportTimeout).armed()
}

// armed is State's judgement of the reports.
func (v vote) armed() (armed bool, reason string) {
	observers := v.view.observers()
	for _, pod := range v.view.Pods {
		if !pod.Ready {
			continue
		}
		if gap := v.gap(observers, pod); gap == "" {
			armed = true
		} else if reason == "" {
			reason = fmt.Sprintf("the loss of %s would be left to Kubernetes: %s", pod.Node, gap)
		}
	}
	if !armed && reason == "" {
		reason = "no DNS pod is ready"
	}
	return armed, reason
}

// gap says why the death of this pod's node would not lead to a marking.
func (v vote) gap(observers []Member, pod Pod) string {
	voters, electors := v.poll(observers, pod, func(s observation) bool { return s.Watched })
	var absent []string
	for _, observer := range observers {
		if v.reports[observer.Name] == nil && v.view.NodeOf[observer.Name] != pod.Node {
			absent = append(absent, observer.Name)
		}
	}
	survives := func(other Pod) bool {
		return other.Ready && other.Node != pod.Node &&
			!slices.ContainsFunc(voters, func(voter string) bool { return !v.reports[voter][other.UID].Replies })
	}
	switch {
	case electors == 0:
		return "no member runs on another node"
	case 2*(electors-len(absent)) <= electors:
		return "too few observers are left without " + strings.Join(absent, ", ")
	case 2*len(voters) <= electors:
		return fmt.Sprintf("too few observers on other nodes (%d of %d) can reach both pod %s (UDP %s) and its kubelet (TCP %s)",
			len(voters), electors, pod.Name, pod.address(), pod.Kubelet)
	case v.markedBefore(pod):
		return fmt.Sprintf("its kubelet undid the marking of pod %s, which is still silent", pod.Name)
	case !slices.ContainsFunc(v.view.Pods, survives):
		return "no ready DNS pod on another node answers the observers"
	}
	return ""
}
