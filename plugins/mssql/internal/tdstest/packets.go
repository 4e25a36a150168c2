package tdstest

import (
	"encoding/binary"
	"io"
	"net"
	"unicode/utf16"
)

// The packet types of MS-TDS 2.2.3.1.1.
const (
	batchPacket       = 1
	rpcPacket         = 3
	replyPacket       = 4
	attentionPacket   = 6
	transactionPacket = 14
	preloginPacket    = 18
)

const headerSize = 8

var le = binary.LittleEndian

// link frames messages as packets.
type link struct {
	net.Conn
	packetSize int
	pending    []byte
	// budget, if positive, is the bytes left to send before the connection is cut.
	budget int
}

func (l *link) receive() (kind byte, message []byte, err error) {
	for {
		var header [headerSize]byte
		if _, err := io.ReadFull(l.Conn, header[:]); err != nil {
			return 0, nil, err
		}
		body := make([]byte, binary.BigEndian.Uint16(header[2:])-headerSize)
		if _, err := io.ReadFull(l.Conn, body); err != nil {
			return 0, nil, err
		}
		if message = append(message, body...); header[1]&1 != 0 {
			return header[0], message, nil
		}
	}
}

// send adds to the current reply, whose last packet waits for end.
func (l *link) send(b []byte) {
	room := l.packetSize - headerSize
	for l.pending = append(l.pending, b...); len(l.pending) > room; l.pending = l.pending[room:] {
		l.packet(replyPacket, 0, l.pending[:room])
	}
}

func (l *link) end(b []byte) {
	l.send(b)
	l.packet(replyPacket, 1, l.pending)
	l.pending = nil
}

// packet ignores errors, because a failed write also fails the next read.
func (l *link) packet(kind, status byte, body []byte) {
	size := headerSize + len(body)
	packet := append([]byte{kind, status, byte(size >> 8), byte(size), 0, 0, 1, 0}, body...)
	if l.budget > 0 && l.budget <= size {
		packet = packet[:l.budget]
		defer l.Close()
	}
	l.budget -= size
	_, _ = l.Write(packet)
}

// handshake carries TLS records in PRELOGIN packets until it is done.
type handshake struct {
	link
	unread []byte
	done   bool
}

func (h *handshake) Read(b []byte) (n int, err error) {
	if h.done {
		return h.Conn.Read(b)
	}
	if len(h.unread) == 0 {
		_, h.unread, err = h.receive()
	}
	n = copy(b, h.unread)
	h.unread = h.unread[n:]
	return n, err
}

func (h *handshake) Write(b []byte) (int, error) {
	if h.done {
		return h.Conn.Write(b)
	}
	h.packet(preloginPacket, 1, b)
	return len(b), nil
}

// scanner consumes a message.
type scanner []byte

func (s *scanner) take(n int) []byte {
	taken := (*s)[:n]
	*s = (*s)[n:]
	return taken
}

func (s *scanner) uint(size int) uint64 {
	var b [8]byte
	copy(b[:], s.take(size))
	return le.Uint64(b[:])
}

func appendUint(b []byte, x uint64, size int) []byte { return le.AppendUint64(b, x)[:len(b)+size] }

func appendUnits(b []byte, units []uint16) []byte {
	for _, unit := range units {
		b = le.AppendUint16(b, unit)
	}
	return b
}

func toUTF16(text string) []byte { return appendUnits(nil, utf16.Encode([]rune(text))) }

func fromUTF16(b []byte) string {
	units := make([]uint16, len(b)/2)
	for i := range units {
		units[i] = le.Uint16(b[2*i:])
	}
	return string(utf16.Decode(units))
}

// appendString appends a B_VARCHAR or a US_VARCHAR, by the size of its length.
func appendString(b []byte, text string, lengthSize int) []byte {
	encoded := toUTF16(text)
	return append(appendUint(b, uint64(len(encoded)/2), lengthSize), encoded...)
}

// The tokens of MS-TDS 2.2.7, and the status bits of the DONE family.
const (
	columnsToken    = 0x81
	errorToken      = 0xAA
	loginAckToken   = 0xAD
	rowToken        = 0xD1
	sparseRowToken  = 0xD2
	envChangeToken  = 0xE3
	doneToken       = 0xFD
	doneProcToken   = 0xFE
	doneInProcToken = 0xFF

	doneMore      = 0x01
	doneError     = 0x02
	doneAttention = 0x20
)

func sized(token byte, body []byte) []byte {
	return append(appendUint([]byte{token}, uint64(len(body)), 2), body...)
}

func done(token, status byte) []byte { return append([]byte{token, status}, make([]byte, 11)...) }

func (e *Error) token() []byte {
	const state, severity = 1, 16
	body := append(appendUint(nil, uint64(e.Number), 4), state, severity)
	body = appendString(appendString(appendString(body, e.Message, 2), "tdstest", 1), "", 1)
	return sized(errorToken, appendUint(body, 1, 4))
}
