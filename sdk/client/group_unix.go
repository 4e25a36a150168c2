//go:build unix

package client

import (
	"os"
	"syscall"
)

// ownProcessGroup keeps the terminal's signals from the plugin: the host stops it, in order.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// killGroup also ends the real plugin behind a wrapper script. Either may be dead already.
func killGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
	_ = leader.Kill()
}
