// Package rss measures the resident memory of the host and a plugin together.
package rss

import (
	"bytes"
	"fmt"
	"os"
	"runtime/metrics"
)

// Current is the bytes resident now.
func Current(pluginPID int) int64 { return measure("VmRSS:", pluginPID) }

// Peak is the sum of each process's highest figure.
func Peak(pluginPID int) int64 { return measure("VmHWM:", pluginPID) }

// measure reads /proc. On a system without it, the figure is what the host's runtime holds.
func measure(field string, pluginPID int) (total int64) {
	for _, pid := range []int{os.Getpid(), pluginPID} {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, value, _ := bytes.Cut(status, []byte(field))
		var kib int64
		_, _ = fmt.Sscan(string(value), &kib)
		total += kib << 10
	}
	if total == 0 {
		held := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		metrics.Read(held)
		total = int64(held[0].Value.Uint64() - held[1].Value.Uint64())
	}
	return total
}
