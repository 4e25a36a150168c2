package wire

import (
	"errors"
	"net"
	"os"
	"time"
)

// pacer lets the rows of a long result pile up. The server sends 16 KB at a time, and
// waking for each costs more than decoding it.
type pacer struct {
	conn, socket net.Conn
	received     int
	waitsForMany bool
}

const (
	longResult = 256 << 10
	lowWater   = 192 << 10
	// patience bounds the wait for bytes that do not come, as at the end of the result.
	patience = 4 * time.Millisecond
)

func (p *pacer) read(into []byte) (n int, err error) {
	defer func() { p.received += n }()
	if !p.waitsForMany && p.received >= longResult {
		p.waitsForMany = setLowWater(p.socket, lowWater)
	}
	if p.waitsForMany {
		_ = p.conn.SetReadDeadline(time.Now().Add(patience)) // it fails only if the read will
		if n, err = p.conn.Read(into); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		p.bePrompt()
	}
	return p.conn.Read(into)
}

func (p *pacer) bePrompt() {
	if p.waitsForMany {
		p.waitsForMany = false
		setLowWater(p.socket, 1)
		_ = p.conn.SetReadDeadline(time.Time{})
	}
}
