package socket

import (
	"net"
	"syscall"
)

// setLowWater reports whether conn will now wake its reader only for so many bytes.
func setLowWater(conn net.Conn, bytes int) (set bool) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := tcp.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			set = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVLOWAT, bytes) == nil
		})
	}
	return err == nil && set
}
