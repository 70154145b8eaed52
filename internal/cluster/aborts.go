package cluster

/*
#include <assert.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int abort_file = -1;
static struct sigaction go_handler;

// dqlite's own is weak, so a static link leaves it out, and a failed assertion would crash in silence.
void dqlite_fail(const char *test, const char *file, unsigned line, const char *function) { __assert_fail(test, file, line, function); }

static void on_abort(int number, siginfo_t *info, void *context) {
	int file = atomic_exchange(&abort_file, -1);
	if (file >= 0 && info->si_pid == getpid() && write(file, "!", 1) == 1) {
		fsync(file);
	}
	go_handler.sa_sigaction(number, info, context);
}

static void note_aborts_in(int file) {
	int earlier = atomic_exchange(&abort_file, file);
	if (earlier >= 0) {
		close(earlier);
	}
}

static void catch_aborts(void) {
	sigaction(SIGABRT, NULL, &go_handler);
	struct sigaction ours = go_handler;
	ours.sa_sigaction = on_abort;
	if (go_handler.sa_flags & SA_SIGINFO) {
		sigaction(SIGABRT, &ours, NULL);
	}
}
*/
import "C"

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxAborts is how often in a row dqlite may take the daemon down before its log is given up.
	maxAborts            = 2
	abortsForgottenAfter = time.Minute
)

// abortLog is a file that grows by a byte whenever the process aborts itself, as dqlite's failed assertions
// make it. A power cut or another's signal, even SIGABRT, leaves no mark, and so is never held against the log.
// The handler is in C because Go runs none for a signal that ends the process on a thread of dqlite's.
type abortLog string

var catchAborts = sync.OnceFunc(func() { C.catch_aborts() })

// watch makes this the file of the process. If it cannot be opened, aborts go uncounted.
func (a abortLog) watch() {
	if file, err := unix.Open(string(a), unix.O_WRONLY|unix.O_CREAT|unix.O_APPEND|unix.O_CLOEXEC, 0o600); err == nil {
		C.note_aborts_in(C.int(file))
		catchAborts()
	}
}

func (a abortLog) count() int64 {
	info, err := os.Stat(string(a))
	if err != nil {
		return 0
	}
	return info.Size()
}

func (a abortLog) clear() { _ = os.Truncate(string(a), 0) } // There may be none.
