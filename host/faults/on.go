//go:build faults

package faults

import (
	"os"
	"strconv"
	"strings"
	"sync/atomic"
)

var passed atomic.Int64

// At kills the process if RIVET_FAULT is "step" or "step:n", on the nth time that step is reached.
func At(step string) {
	name, count, _ := strings.Cut(os.Getenv("RIVET_FAULT"), ":")
	nth, _ := strconv.ParseInt(count, 10, 64)
	if name == step && passed.Add(1) >= nth {
		self, _ := os.FindProcess(os.Getpid())
		_ = self.Kill()
		select {}
	}
}
