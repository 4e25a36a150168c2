package portal

import (
	"errors"
	"net"
	"os"
	"time"
)

// Socket is a connection that can sleep until much has arrived. The server sends 8 KB at a time,
// and waking for each costs more than decoding it.
type Socket struct {
	net.Conn
	// wanted is the low-water mark to wait for, and mark the one that the kernel has.
	wanted, mark int
}

const (
	lowestMark, highestMark = 16 << 10, 192 << 10
	// patience bounds the wait for bytes that were expected and do not come.
	patience = 4 * time.Millisecond
)

// Expect says that so many bytes are on their way. Zero makes reads prompt again.
func (s *Socket) Expect(bytes int) {
	if s.wanted = min(bytes/2, highestMark); s.wanted < lowestMark {
		s.wanted = 0
	}
}

func (s *Socket) Read(p []byte) (int, error) {
	if s.setMark(s.wanted); s.mark > 0 {
		if err := s.SetReadDeadline(time.Now().Add(patience)); err != nil {
			return 0, err
		}
		if n, err := s.Conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		s.setMark(0)
	}
	return s.Conn.Read(p)
}

func (s *Socket) setMark(mark int) {
	if mark == s.mark || !setLowWater(s.Conn, max(mark, 1)) {
		return
	}
	if s.mark = mark; mark == 0 {
		_ = s.SetReadDeadline(time.Time{}) // it fails only if the next read will
	}
}
