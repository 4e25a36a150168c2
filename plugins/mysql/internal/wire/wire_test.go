package wire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/sdk/socket"
)

// script is a server that says the same whatever it is sent.
type script struct {
	net.Conn
	answers io.Reader
}

func (s script) Read(p []byte) (int, error)  { return s.answers.Read(p) }
func (s script) Write(p []byte) (int, error) { return len(p), nil }

// answer frames the packets that answer one command.
func answer(payloads ...string) (framed []byte) {
	for i, payload := range payloads {
		framed = append(append(framed, byte(len(payload)), 0, 0, byte(i+1)), payload...)
	}
	return framed
}

const (
	prepared   = "\x00\x07\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00"
	definition = "\x03def\x01d\x01a\x01t\x01n\x01c\x0c\x3f\x00\x04\x00\x00\x00\x01\x00\x00\x00\x00\x00"
	eof        = "\xfe\x00\x00\x02\x00"
	row        = "\x00\x00\x2a"
)

// query reads the one result in answers, a byte at a time.
func query(answers []byte, sendsEOF, cachesColumns bool) (rows []string, err error) {
	server := script{answers: iotest.OneByteReader(bytes.NewReader(answers))}
	c := &Conn{stream: socket.Conn{Conn: server}, sendsEOF: sendsEOF, cachesColumns: cachesColumns}
	s, err := c.Prepare("SELECT")
	if err == nil {
		err = s.Execute(nil)
	}
	for err == nil {
		var next []byte
		if next, err = s.Next(nil); next == nil {
			break
		}
		rows = append(rows, string(next))
	}
	return rows, err
}

// Proxies still send the EOF packets that the test servers leave out.
func TestEachShapeOfResult(t *testing.T) {
	for _, c := range []struct {
		sendsEOF, cachesColumns bool
		answers                 []byte
	}{
		{false, false, slices.Concat(answer(prepared, definition), answer("\x01", definition, row, eof))},
		{true, false, slices.Concat(answer(prepared, definition, eof), answer("\x01", definition, eof, row, eof))},
		{false, true, slices.Concat(answer(prepared, definition), answer("\x01\x01", definition, row, eof))},
		{true, true, slices.Concat(answer(prepared, definition, eof), answer("\x01\x00", eof, row, eof))},
	} {
		if rows, err := query(c.answers, c.sendsEOF, c.cachesColumns); err != nil || !slices.Equal(rows, []string{row}) {
			t.Errorf("%q gave %q, %v", c.answers, rows, err)
		}
		for n := range c.answers {
			if _, err := query(c.answers[:n], c.sendsEOF, c.cachesColumns); !errors.Is(err, io.EOF) {
				t.Errorf("%q, which is cut short, gave %v", c.answers[:n], err)
			}
		}
	}
}

func TestAnswersThatAreNoRows(t *testing.T) {
	for last, want := range map[string]error{
		string(answer("\xfbsome-file")):                               mysql.ErrMalformPkt,
		string(answer("\x01", definition, row, "\xff\xbd\x04#40001")): &mysql.MySQLError{Number: 1213},
		"\x01\x00\x00\x05\x01":                                        mysql.ErrPktSync,
	} {
		if _, err := query(append(answer(prepared, definition), last...), false, false); !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", last, err, want)
		}
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add(slices.Concat(answer(prepared, definition), answer("\x01", definition, row, eof)), false, false)
	f.Fuzz(func(t *testing.T, answers []byte, sendsEOF, cachesColumns bool) {
		rows, _ := query(answers[:min(len(answers), 4096)], sendsEOF, cachesColumns)
		for _, row := range rows {
			if row[0] != okMark || !bytes.Contains(answers, []byte(row)) {
				t.Fatalf("%q is not a row that was sent", row)
			}
		}
	})
}
