// Package wire runs prepared statements on a connection that go-sql-driver/mysql opened.
// The driver allocates for nearly every cell, and hides the widths and origins of columns.
package wire

import (
	"errors"
	"math"
	"net"
	"reflect"
	"unsafe"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk/socket"
)

// Conn is a driver's connection. The driver must leave it alone from Prepare until Close.
type Conn struct {
	stream socket.Conn
	// Socket is what lies under any TLS. Closing it ends whatever is using the connection.
	Socket net.Conn
	// The capabilities that shape a result.
	sendsEOF, cachesColumns bool

	sequence byte
	buffer   []byte
	unread   []byte
	received int
}

const (
	clientDeprecateEOF   = 1 << 24
	mariaDBCacheMetadata = 1 << 4
)

// Borrow takes the value that sql.Conn.Raw gives. The driver offers no way to reach its
// TLS stream, so this reads three of its fields; go.mod pins the version that has them.
func Borrow(driverConn any) (*Conn, error) {
	conn := reflect.ValueOf(driverConn).Elem()
	netConn := func(name string) net.Conn {
		if field := conn.FieldByName(name); field.IsValid() && field.Type() == reflect.TypeFor[net.Conn]() {
			return *(*net.Conn)(unsafe.Pointer(field.UnsafeAddr()))
		}
		return nil
	}
	stream := netConn("netConn")
	basic, extended := conn.FieldByName("capabilities"), conn.FieldByName("extCapabilities")
	if stream == nil || !basic.CanUint() || !extended.CanUint() {
		return nil, errors.New("the plugin was built with a version of the MySQL driver that it does not know")
	}
	return &Conn{
		stream: socket.Conn{Conn: stream}, Socket: socket.UnderTLS(stream),
		sendsEOF: basic.Uint()&clientDeprecateEOF == 0, cachesColumns: extended.Uint()&mariaDBCacheMetadata != 0,
	}, nil
}

const (
	headerSize = 4
	// A packet of maxPayload bytes is continued by the next.
	maxPayload = 1<<24 - 1
	bufferSize = 256 << 10
	// A result that has reached longResult bytes is taken to go on.
	longResult = 256 << 10
)

func (c *Conn) send(payload []byte) error {
	for c.sequence = 0; ; {
		n := min(len(payload), maxPayload)
		packet := append([]byte{byte(n), byte(n >> 8), byte(n >> 16), c.sequence}, payload[:n]...)
		c.sequence++
		if _, err := c.stream.Write(packet); err != nil || n < maxPayload {
			return err
		}
		payload = payload[n:]
	}
}

// fill reads until n bytes are unread.
func (c *Conn) fill(n int) error {
	if len(c.buffer) < n {
		c.buffer = make([]byte, max(n+n/4, bufferSize))
	}
	have := copy(c.buffer, c.unread)
	for have < n {
		if c.received >= longResult {
			c.stream.Expect(math.MaxInt)
		}
		// Reading no further ahead than this keeps the bytes in the processor's cache.
		read, err := c.stream.Read(c.buffer[have:max(n, bufferSize)])
		c.received += read
		if have += read; err != nil && have < n {
			return err
		}
	}
	c.unread = c.buffer[:have]
	return nil
}

func (c *Conn) piece() ([]byte, error) {
	if len(c.unread) < headerSize {
		if err := c.fill(headerSize); err != nil {
			return nil, err
		}
	}
	header := c.unread[:headerSize]
	end, inOrder := headerSize+(int(header[0])|int(header[1])<<8|int(header[2])<<16), header[3] == c.sequence
	if len(c.unread) < end {
		if err := c.fill(end); err != nil {
			return nil, err
		}
	}
	payload := c.unread[headerSize:end]
	c.unread = c.unread[end:]
	c.sequence++
	// A server that is hanging up says why out of turn.
	if !inOrder && (len(payload) == 0 || payload[0] != errorMark) {
		return nil, mysql.ErrPktSync
	}
	return payload, nil
}

// packet is never empty, and is valid until the next call. If growing is set, it sees
// the start of a long packet before the rest is read.
func (c *Conn) packet(growing func([]byte) error) ([]byte, error) {
	payload, err := c.piece()
	if len(payload) == maxPayload {
		payload, err = c.continued(payload, growing)
	}
	switch {
	case err != nil:
		return nil, err
	case len(payload) == 0:
		return nil, mysql.ErrMalformPkt
	case payload[0] == errorMark:
		return nil, parseError(payload)
	}
	return payload, nil
}

func (c *Conn) continued(piece []byte, growing func([]byte) error) (whole []byte, err error) {
	for {
		if whole = append(whole, piece...); len(piece) < maxPayload {
			return whole, nil
		}
		if growing != nil {
			if err := growing(whole); err != nil {
				return nil, err
			}
		}
		if piece, err = c.piece(); err != nil {
			return nil, err
		}
	}
}

func parseError(payload []byte) error {
	r := reader{rest: payload[1:]}
	e := &mysql.MySQLError{Number: uint16(r.fixed(2))}
	if len(r.rest) > len(e.SQLState) && r.rest[0] == '#' {
		copy(e.SQLState[:], r.take(1 + len(e.SQLState))[1:])
	}
	e.Message = string(r.rest)
	return e
}
