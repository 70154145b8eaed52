package kube

import (
	"context"
	"errors"
	"slices"

	"github.com/dnsfloor/dnsfloor/internal/plan"
)

// ErrNotSynced means that a whole view of Kubernetes has yet to arrive.
var ErrNotSynced = errors.New("the view of Kubernetes is still loading")

// View calls read with the snapshot, which it must not keep, unless part of
// it has never arrived: an error is never seen as an empty cluster. A part that is
// optional and forbidden is not waited for, and the snapshot says that it lacks it.
func (m *Mirror) View(nodeSelector string, read func(plan.Snapshot)) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, state := range m.states() {
		if !state.synced {
			if err := m.failure(); err != nil {
				return err
			}
			return ErrNotSynced
		}
	}
	seen := m.snapshot()
	if seen.Deployment != nil {
		m.nodeCache.CountFor(nodeSelector, seen.Deployment)
	}
	seen.Spread = m.podStore.currentSpread()
	read(seen)
	return nil
}

// Await returns once the Mirror is live, or a watch has failed.
func (m *Mirror) Await(ctx context.Context) error {
	for {
		changed := m.Changed()
		if err := m.Err(); err != nil || m.Live() {
			return err
		}
		select {
		case <-ctx.Done():
			return ErrNotSynced
		case <-changed:
		}
	}
}

// Live reports whether every watch is open that may be, so that the snapshot is current.
func (m *Mirror) Live() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !slices.ContainsFunc(m.states(), func(s informerState) bool { return !s.synced || !s.watching || s.listing || s.stale })
}

// Err returns why a watch cannot be opened or believed, if one cannot.
func (m *Mirror) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.failure()
}

func (m *Mirror) failure() error {
	for _, state := range m.states() {
		if state.err != nil {
			return state.err
		}
	}
	if m.stale() {
		return ErrStaleCache
	}
	return nil
}

func (m *Mirror) states() []informerState {
	var states []informerState
	for _, f := range m.informers() {
		if state := f.state(); !state.forbidden {
			states = append(states, state)
		}
	}
	if m.pods == nil && m.selector != "" {
		states = append(states, informerState{})
	}
	return states
}

func (m *Mirror) informers() []anyInformer {
	if m.pods == nil {
		return m.fixed
	}
	return append(slices.Clip(m.fixed), m.pods)
}
