package main

import (
	"time"

	"github.com/prometheus/procfs"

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
