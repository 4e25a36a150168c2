//go:build unix

package client

import "syscall"

// ownProcessGroup keeps the terminal's signals from the plugin: the host stops it, in order.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
