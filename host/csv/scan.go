package csv

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
)

const (
	readBytes = 256 << 10
	// tailBytes of a long record are held back from its digest: room for the ignored columns.
	tailBytes = 4 << 10
)

// Scanner digests the records of a file, in constant memory however long they are.
type Scanner struct {
	in              *bufio.Reader
	fields, ignored int
	row             int64

	// A record is what head has digested, if it is long, and then its tail.
	head *xxh3.Hasher
	long bool
	tail []byte
}

// NewScanner reads the header. Digests leave out trailing columns that have one of
// the ignored names, whose values must be short and unquoted.
func NewScanner(r io.Reader, ignored []string) (*Scanner, error) {
	s := &Scanner{in: bufio.NewReaderSize(r, readBytes), head: xxh3.New()}
	header, fields, err := s.record()
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty")
	} else if err != nil {
		return nil, fmt.Errorf("the header: %w", err)
	}
	for s.fields = fields; ; s.ignored++ {
		comma := bytes.LastIndexByte(header, ',')
		if comma < 0 || !slices.Contains(ignored, string(header[comma+1:])) {
			return s, nil
		}
		header = header[:comma]
	}
}

// Next is the XXH3-128 of the next row's text without its line end, or io.EOF.
func (s *Scanner) Next() (xxh3.Uint128, error) {
	s.row++
	text, fields, err := s.record()
	switch {
	case errors.Is(err, io.EOF):
		return xxh3.Uint128{}, io.EOF
	case err != nil:
		return xxh3.Uint128{}, fmt.Errorf("row %d: %w", s.row, err)
	case fields != s.fields:
		return xxh3.Uint128{}, fmt.Errorf("row %d has %d fields and the header has %d", s.row, fields, s.fields)
	}
	for range s.ignored {
		text = text[:max(bytes.LastIndexByte(text, ','), 0)]
	}
	if !s.long {
		return xxh3.Hash128(text), nil
	}
	_, _ = s.head.Write(text)
	return s.head.Sum128(), nil
}

// record reads to the next line end outside quotes, and returns the record's tail.
func (s *Scanner) record() (tail []byte, fields int, err error) {
	s.tail, s.long, fields = s.tail[:0], false, 1
	for quoted := false; ; {
		piece, err := s.in.ReadSlice('\n')
		switch {
		case err == nil, errors.Is(err, bufio.ErrBufferFull):
		case errors.Is(err, io.EOF) && len(piece)+len(s.tail) > 0:
			return nil, 0, errors.New("the file ends before the line does")
		default:
			return nil, 0, err
		}
		for rest, found := piece, true; found; quoted = quoted != found {
			var run []byte
			if run, rest, found = bytes.Cut(rest, []byte{'"'}); !quoted {
				fields += bytes.Count(run, []byte{','})
			}
		}
		if err == nil && !quoted {
			if piece = piece[:len(piece)-1]; len(s.tail) == 0 {
				return piece, fields, nil
			}
			s.tail = append(s.tail, piece...)
			return s.tail, fields, nil
		}
		s.hold(piece)
	}
}

func (s *Scanner) hold(piece []byte) {
	if s.tail = append(s.tail, piece...); len(s.tail) < readBytes {
		return
	}
	if !s.long {
		s.long = true
		s.head.Reset()
	}
	done := len(s.tail) - tailBytes
	_, _ = s.head.Write(s.tail[:done])
	s.tail = append(s.tail[:0], s.tail[done:]...)
}
