//go:build !linux

package portal

import "net"

func setLowWater(net.Conn, int) bool { return false }
