package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

// dqlite aborts the process on some damaged logs, so each log is first opened in a process that can be spared.

// trialName is the name under which the running program is started again to open a log.
const trialName = "dnsfloor: trying the database"

var errEmptied = errors.New("it has been emptied")

//nolint:gochecknoinits // Every program that links this package, a test too, must be able to stand trial.
func init() {
	if len(os.Args) != 4 || os.Args[0] != trialName {
		return
	}
	id, _ := strconv.ParseUint(os.Args[2], 10, 64) // tryLog wrote it.
	// The node is not closed. That would wait for its calls into Go, and those for the end of every init.
	if _, err := startNode(os.Args[1], Member{ID: id, Address: os.Args[3]}, dialNobody); err != nil {
		fmt.Fprintln(os.Stderr, err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// checkLog fails if dqlite cannot start in dir, and with errUnusable only if the files are proven to be the cause.
func checkLog(ctx context.Context, dir string, self Member) error {
	switch files, err := os.ReadDir(dir); {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(files) == 0 && isFounder(self):
		return errUnusableLog(errEmptied) // dqlite would found a second, empty database.
	case err != nil:
		return fmt.Errorf("cannot start dqlite: %w", err)
	case len(files) == 0:
		return nil
	}
	if err := checkLogFormat(dir); err != nil {
		return err
	}
	if tryLog(ctx, dir, self) == nil {
		return nil
	}

	// The files are to blame if dqlite starts beside them with none, and then fails on them again.
	empty := dir + ".trial"
	defer os.RemoveAll(empty)
	if err := cmp.Or(checkSpace(dir), os.RemoveAll(empty), os.Mkdir(empty, 0o700)); err != nil {
		return err
	}
	if err := tryLog(ctx, empty, self); err != nil {
		return err
	}
	if err := tryLog(ctx, dir, self); err != nil {
		return errUnusableLog(err)
	}
	return nil
}

// tryLog starts dqlite in another process. If that cannot be run or is killed, nothing is known against the log.
func tryLog(ctx context.Context, dir string, self Member) error {
	ctx, cancel := context.WithTimeout(ctx, foundTimeout)
	defer cancel()
	runtime.LockOSThread() // The child is killed when the thread that started it ends.
	defer runtime.UnlockOSThread()
	trial := exec.CommandContext(ctx, "/proc/self/exe", dir, strconv.FormatUint(self.ID, 10), self.Address)
	trial.Args[0] = trialName
	trial.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := trial.CombinedOutput()
	exit, ended := errors.AsType[*exec.ExitError](err)
	if !ended {
		return nil
	}
	if status, _ := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		if signal := status.Signal(); signal != syscall.SIGABRT && signal != syscall.SIGSEGV && signal != syscall.SIGBUS {
			return nil
		}
	}
	firstLine, _, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	if exit.ExitCode() == 1 {
		return errors.New(firstLine)
	}
	return fmt.Errorf("dqlite crashes on the files in %s (%.200s)", dir, cmp.Or(firstLine, exit.String()))
}
