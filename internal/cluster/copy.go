package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/dnsfloor/dnsfloor/internal/store"
	"github.com/dnsfloor/dnsfloor/internal/trust"
)

// privateCopy keeps a member's record in memory and on disk, with the peers that it lets in.
type privateCopy struct {
	dir membershipDir
	log *slog.Logger
	// changed is called after each change.
	changed func()
	// lifetime is that of the session. It ends every peer.
	lifetime context.Context

	// current is replaced under mu, and read without it.
	current atomic.Pointer[snapshot]
	mu      sync.Mutex

	saving  sync.Mutex
	saved   record
	failure lastError
}

// snapshot is the record and its peers at one moment.
type snapshot struct {
	record
	peers peers
}

func newPrivateCopy(lifetime context.Context, dir membershipDir, stored record, log *slog.Logger, changed func()) *privateCopy {
	c := &privateCopy{dir: dir, log: log, changed: changed, lifetime: lifetime, saved: stored}
	c.current.Store(&snapshot{record: stored, peers: peers{}.following(lifetime, stored)})
	return c
}

func (c *privateCopy) load() *snapshot { return c.current.Load() }

// update changes the record in memory, and reports whether there is anything to save.
func (c *privateCopy) update(change func(record) record) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		return false
	}
	old := c.load()
	next := change(old.record)
	if next.sameAs(old.record) {
		c.current.Store(&snapshot{record: next, peers: old.peers})
		return false
	}
	if next.Includes(old.Head()) && next.Intent.Version == old.Intent.Version {
		next.Intent = old.Intent // Readers can then tell by its pointers that it is the same.
	}
	if len(old.Rivals) == 0 && len(next.Rivals) > 0 {
		c.log.Error("the record has diverged; holding the floor, and acknowledging no change")
	}
	c.current.Store(&snapshot{record: next, peers: old.peers.following(c.lifetime, next)})
	c.changed()
	return true
}

// save writes the record to disk, if it has changed. The heartbeat tries again after a failure.
func (c *privateCopy) save() {
	c.saving.Lock()
	defer c.saving.Unlock()
	next := c.load().record
	if next.sameAs(c.saved) {
		return
	}
	err := c.keepWhatIsDropped(next)
	if err == nil {
		err = writeDocument(c.dir.copyFile(), next)
	}
	if err == nil {
		c.saved = next
	}
	c.failure.note(err, c.log, "the private copy of the intent is out of date on disk")
}

// keepWhatIsDropped puts among the backups each saved state that next neither holds nor descends from.
func (c *privateCopy) keepWhatIsDropped(next record) error {
	var dropped []store.State
	if len(c.saved.Ancestry) > 0 {
		dropped = append(dropped, c.saved.State)
	}
	for from, rival := range c.saved.Rivals {
		if !next.isRival(from) {
			dropped = append(dropped, rival)
		}
	}
	for _, state := range dropped {
		if next.Includes(state.Head()) {
			continue
		}
		backups, err := makeBackupsDir(filepath.Dir(string(c.dir)))
		if err != nil {
			return err
		}
		path := filepath.Join(backups, fmt.Sprintf("copy-%d-%.8s.json", state.Revision, trust.FingerprintOf([]byte(state.Head().ID))))
		if err := writeDocument(path, state); err != nil {
			return err
		}
		c.log.Warn("set aside a state that the record is not known to descend from", "backup", path)
	}
	return nil
}
