//go:build !linux

package socket

import "net"

func setLowWater(net.Conn, int) bool { return false }
