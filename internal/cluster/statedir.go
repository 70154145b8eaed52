package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// stateDir is the locked state directory. A membership is one directory within
// it, which comes and goes by renaming, so that a crash leaves all of it or none.
type stateDir struct {
	path string
	lock *flock.Flock
}

func (d stateDir) current() membershipDir { return membershipDir(filepath.Join(d.path, "membership")) }

// staged and deleting are deleted at each start, so they have names that nobody would give to a copy of their own.
func (d stateDir) staged() membershipDir   { return d.current() + ".dnsfloor-is-writing" }
func (d stateDir) deleting() membershipDir { return d.current() + ".dnsfloor-is-deleting" }

func openStateDir(path string) (stateDir, error) {
	path, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return stateDir{}, fmt.Errorf("cannot make the state directory: %w; run as its owner or choose another with --state-dir", err)
	}
	// Whoever may write there could put their own socket or membership in the place of ours.
	if info, err := os.Stat(path); err == nil && info.Mode()&unix.S_IWOTH != 0 {
		return stateDir{}, fmt.Errorf(`cannot keep secrets in %s: every user may write to it; run "chmod o-w" on it or choose another --state-dir`, path)
	}
	d := stateDir{path: path, lock: flock.New(filepath.Join(path, "daemon.lock"), flock.SetPermissions(0o600))}
	if locked, err := d.lock.TryLock(); err != nil {
		return stateDir{}, fmt.Errorf("cannot lock the state directory: %w; run as its owner or choose another with --state-dir", err)
	} else if !locked {
		return stateDir{}, fmt.Errorf("cannot use %s: another daemon is already running there; stop it or choose another --state-dir", path)
	}
	if err := cmp.Or(d.protect(), d.tidy()); err != nil {
		return stateDir{}, errors.Join(fmt.Errorf("cannot use the state directory: %w", err), d.close())
	}
	return d, nil
}

func (d stateDir) close() error { return d.lock.Unlock() }

// protect makes the membership private, however it was restored. It refuses a link, since leaving would delete only that.
func (d stateDir) protect() error {
	path := string(d.current())
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.IsDir():
		return fmt.Errorf("%s is not a directory; to keep the state elsewhere, move or link the whole state directory", path)
	case !exists(d.current().identityFile()):
		return nil // It is not ours, as reading it will say.
	}
	return os.Chmod(path, 0o700)
}

// tidy finishes or undoes whatever a crash interrupted.
func (d stateDir) tidy() error {
	if !exists(string(d.current())) && exists(d.staged().identityFile()) {
		if err := d.move(d.staged(), d.current()); err != nil {
			return err
		}
	}
	return errors.Join(os.RemoveAll(string(d.staged())), os.RemoveAll(string(d.deleting())))
}

// replace has prepare write a new membership, and then puts it in place of the
// current one. If that is worth keeping, replace returns where it now is.
func (d stateDir) replace(prepare func(membershipDir) error, keep bool, now time.Time) (backup string, err error) {
	defer func() { err = errors.Join(err, os.RemoveAll(string(d.staged()))) }()
	if err := os.MkdirAll(d.staged().database(), 0o700); err != nil {
		return "", fmt.Errorf("cannot write to the state directory: %w", err)
	}
	if err := prepare(d.staged()); err != nil {
		return "", err
	}
	if keep {
		backup, err = d.backUp(now)
	} else {
		err = d.forget()
	}
	if err != nil {
		return "", err
	}
	return backup, d.move(d.staged(), d.current())
}

// backUp moves the current membership out of the way, and returns where to.
func (d stateDir) backUp(now time.Time) (string, error) {
	backups, err := makeBackupsDir(d.path)
	if err != nil {
		return "", err
	}
	backup := filepath.Join(backups, now.UTC().Format("20060102T150405.000Z"))
	return backup, d.move(d.current(), membershipDir(backup))
}

func makeBackupsDir(stateDir string) (string, error) {
	backups := filepath.Join(stateDir, "backups")
	if err := os.MkdirAll(backups, 0o700); err != nil {
		return "", fmt.Errorf("cannot keep a backup: %w", err)
	}
	return backups, nil
}

// forget deletes the current membership, if there is one.
func (d stateDir) forget() error {
	if !exists(string(d.current())) {
		return nil
	}
	if err := d.move(d.current(), d.deleting()); err != nil {
		return err
	}
	return os.RemoveAll(string(d.deleting()))
}

// move renames a directory durably.
func (d stateDir) move(from, to membershipDir) error {
	if err := os.Rename(string(from), string(to)); err != nil {
		return fmt.Errorf("cannot rearrange the state directory: %w", err)
	}
	return errors.Join(syncPath(filepath.Dir(string(to))), syncPath(d.path))
}

// minFreeSpace is a little more than the three segments of log that dqlite keeps ready.
const minFreeSpace = 32 << 20

// checkSpace names a full disk, which dqlite would show only as a lost quorum.
func checkSpace[Path ~string](dir Path) error {
	var disk unix.Statfs_t
	if unix.Statfs(string(dir), &disk) != nil || disk.Blocks == 0 { // Some file systems do not count.
		return nil //nolint:nilerr // Nothing is known to be wrong.
	}
	if os.Geteuid() == 0 {
		disk.Bavail = disk.Bfree // Root may use the reserved blocks too.
	}
	if free := disk.Bavail * uint64(disk.Bsize); free < minFreeSpace {
		return fmt.Errorf("the disk that holds %s has only %d MiB free, and the database stops when it is full; make room", dir, free>>20)
	}
	return nil
}

func diskIsFull(dir membershipDir) bool { return checkSpace(dir) != nil }

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// exists errs towards true, so that an unreadable file is reported by whoever reads it and never taken for absent.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
