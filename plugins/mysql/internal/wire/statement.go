package wire

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/go-sql-driver/mysql"
)

// The first byte of a command.
const (
	prepareCommand = 0x16
	executeCommand = 0x17
	closeCommand   = 0x19
)

// The first byte of an answer.
const (
	okMark    = 0x00
	endMark   = 0xFE
	errorMark = 0xFF
)

// Statement is a prepared statement. After an error, its connection cannot be used again.
type Statement struct {
	// Columns is what the server expects to send, and after Execute what it does send.
	Columns []Column
	Params  int

	conn *Conn
	id   uint32
}

// Prepare has the server check sql and describe it. Nothing runs.
func (c *Conn) Prepare(sql string) (*Statement, error) {
	r, err := c.ask(append([]byte{prepareCommand}, sql...))
	if err != nil {
		return nil, err
	}
	mark, id, columns, params := r.fixed(1), r.fixed(4), r.fixed(2), r.fixed(2)
	if r.short || mark != okMark {
		return nil, mysql.ErrMalformPkt
	}
	s := &Statement{conn: c, id: uint32(id), Params: int(params)}
	if _, err = c.columns(s.Params); err == nil {
		s.Columns, err = c.columns(int(columns))
	}
	return s, err
}

func (c *Conn) ask(command []byte) (reader, error) {
	if err := c.send(command); err != nil {
		return reader{}, err
	}
	answer, err := c.packet(nil)
	return reader{rest: answer}, err
}

func (c *Conn) columns(n int) (columns []Column, err error) {
	for range n {
		payload, err := c.packet(nil)
		if err != nil {
			return nil, err
		}
		column, ok := parseColumn(payload)
		if !ok {
			return nil, mysql.ErrMalformPkt
		}
		columns = append(columns, column)
	}
	if n > 0 && c.sendsEOF {
		_, err = c.packet(nil)
	}
	return columns, err
}

// Execute starts a query. Each argument is an int64, a uint64, a float64 or a string.
func (s *Statement) Execute(args []any) error {
	if len(args) != s.Params {
		return fmt.Errorf("the statement has %d placeholders for %d values", s.Params, len(args))
	}
	command := binary.LittleEndian.AppendUint32([]byte{executeCommand}, s.id)
	command = append(command, 0, 1, 0, 0, 0) // no cursor, which would copy the result to a temporary table
	r, err := s.conn.ask(appendArgs(command, args))
	if err != nil {
		return err
	}
	// This also refuses a request for a local file.
	if r.length() != len(s.Columns) || r.short {
		return mysql.ErrMalformPkt
	}
	if !s.conn.cachesColumns || r.fixed(1) == 1 {
		s.Columns, err = s.conn.columns(len(s.Columns))
	} else if s.conn.sendsEOF {
		_, err = s.conn.packet(nil)
	}
	return err
}

func appendArgs(command []byte, args []any) []byte {
	if len(args) == 0 {
		return command
	}
	const typesFollow, unsigned = 1, 0x80
	noNulls := make([]byte, (len(args)+7)/8)
	command = append(append(command, noNulls...), typesFollow)
	var values []byte
	for _, arg := range args {
		switch x := arg.(type) {
		case int64:
			command, values = append(command, byte(LongLong), 0), binary.LittleEndian.AppendUint64(values, uint64(x))
		case uint64:
			command, values = append(command, byte(LongLong), unsigned), binary.LittleEndian.AppendUint64(values, x)
		case float64:
			command, values = append(command, byte(Double), 0), binary.LittleEndian.AppendUint64(values, math.Float64bits(x))
		default:
			text := arg.(string)
			command, values = append(command, byte(String), 0), append(appendLength(values, len(text)), text...)
		}
	}
	return append(command, values...)
}

func appendLength(dst []byte, n int) []byte {
	if n < 0xFB {
		return append(dst, byte(n))
	}
	return binary.LittleEndian.AppendUint64(append(dst, 0xFE), uint64(n))
}

// Next gives a row in the binary protocol, valid until the next call, or nil after the last.
// growing sees the start of a row of over 16 MB, and may refuse the rest.
func (s *Statement) Next(growing func(start []byte) error) ([]byte, error) {
	row, err := s.conn.packet(growing)
	switch {
	case err != nil || row[0] == okMark:
		return row, err
	case row[0] == endMark:
		s.conn.stream.Release()
		return nil, nil
	}
	return nil, mysql.ErrMalformPkt
}

// Close frees the statement, whose rows must all have been read.
func (s *Statement) Close() error {
	return s.conn.send(binary.LittleEndian.AppendUint32([]byte{closeCommand}, s.id))
}
