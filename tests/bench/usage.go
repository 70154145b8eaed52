package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dnsfloor/dnsfloor/tests/harness"
)

// usage is what a process has taken from the machine so far.
type usage struct {
	cpu            time.Duration
	resident, peak int
	descriptors    int
}

func usageOf(process *harness.Process) (usage, error) {
	proc, err := procfs.NewProc(process.PID())
	if err != nil {
		return usage{}, err
	}
	stat, err := proc.Stat()
	if err != nil {
		return usage{}, err
	}
	status, err := proc.NewStatus()
	if err != nil {
		return usage{}, err
	}
	descriptors, err := proc.FileDescriptorsLen()
	return usage{
		cpu:      time.Duration(stat.CPUTime() * float64(time.Second)),
		resident: int(status.VmRSS), peak: int(status.VmHWM), descriptors: descriptors,
	}, err
}

// uncachePrograms has each side's program read from disk, as on a machine that has just started. The linker
// leaves one cached in such large blocks that a process maps, and counts as resident, 4 MiB that it never reads.
func uncachePrograms(ctx context.Context) error {
	for _, find := range []func() (string, error){harness.Binary, harness.PodBinary, func() (string, error) { return harness.Tool(ctx, peerProgram) }} {
		path, err := find()
		if err != nil {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
