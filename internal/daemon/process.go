package daemon

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/procfs"
)

// collectProcess stands in for the usual process collector. That one also reads
// the machine's network counters, and AppArmor would log a denial at every scrape of the snap.
func collectProcess(metrics chan<- prometheus.Metric) {
	send := func(name, help string, kind prometheus.ValueType, value float64) {
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, nil), kind, value)
	}
	self, err := procfs.Self()
	if err != nil {
		return
	}
	if stat, err := self.Stat(); err == nil {
		send("process_cpu_seconds_total", "CPU time spent, in seconds.", prometheus.CounterValue, stat.CPUTime())
		send("process_resident_memory_bytes", "Resident memory, in bytes.", prometheus.GaugeValue, float64(stat.ResidentMemory()))
		if started, err := stat.StartTime(); err == nil {
			send("process_start_time_seconds", "When the process started, in Unix time.", prometheus.GaugeValue, started)
		}
	}
	if count, err := self.FileDescriptorsLen(); err == nil {
		send("process_open_fds", "Open file descriptors.", prometheus.GaugeValue, float64(count))
	}
}
