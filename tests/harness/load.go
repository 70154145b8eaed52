package harness

import (
	"os"
	"strings"
)

// LoadAverage returns the machine's load over the last minute, to print beside a measurement.
func LoadAverage() string {
	averages, _ := os.ReadFile("/proc/loadavg") // The column stays empty.
	average, _, _ := strings.Cut(string(averages), " ")
	return average
}
