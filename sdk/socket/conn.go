// Package socket dials a database server, reads long results from it cheaply, and tells when the network failed.
package socket

import (
	"errors"
	"net"
	"os"
	"time"
)

// Conn is a connection that can sleep until much has arrived. A server sends 8 or 16 KB at a time,
// and waking for each costs more than decoding it. It may lie under TLS or over it.
// It has this effect only on TCP under Linux, and takes over the read deadline while it does.
type Conn struct {
	net.Conn
	// wanted is the low-water mark to wait for, and mark the one that the kernel has.
	wanted, mark int
}

const (
	lowestMark, highestMark = 16 << 10, 192 << 10
	// patience bounds the wait for bytes that were expected and do not come.
	patience = 2500 * time.Microsecond
)

// Expect says that so many bytes are on their way. Zero makes Read prompt again.
func (c *Conn) Expect(bytes int) {
	if c.wanted = min(bytes/2, highestMark); c.wanted < lowestMark {
		c.wanted = 0
	}
}

// Release makes reads prompt at once, even those of a driver that bypasses Read.
func (c *Conn) Release() {
	c.wanted = 0
	c.setMark(0)
}

func (c *Conn) Read(p []byte) (int, error) {
	if c.setMark(c.wanted); c.mark > 0 {
		if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
			return 0, err
		}
		if n, err := c.Conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		c.setMark(0)
	}
	return c.Conn.Read(p)
}

func (c *Conn) setMark(mark int) {
	if mark == c.mark || !setLowWater(UnderTLS(c.Conn), max(mark, 1)) {
		return
	}
	if c.mark = mark; mark == 0 {
		_ = c.SetReadDeadline(time.Time{}) // it fails only if the next read will
	}
}

// UnderTLS is the connection that conn encrypts, or conn itself.
func UnderTLS(conn net.Conn) net.Conn {
	if encrypted, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return encrypted.NetConn()
	}
	return conn
}
