// Package spill holds multisets of 128-bit hashes in a few MiB of memory, and
// the rest in private scratch files.
package spill

import (
	"encoding/binary"
	"errors"
	"iter"
	"math/bits"
	"os"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/sdk/fail"
)

// Hashes is a sequence in ascending order, by Hi and then Lo. An error ends it.
type Hashes = iter.Seq2[xxh3.Uint128, error]

const hashSize = 16

var errUnsorted = errors.New("the row hashes are out of order")

// below is 1 if a sorts before b, else 0. It has no branch to mispredict.
func below(a, b xxh3.Uint128) uint64 {
	_, borrow := bits.Sub64(a.Lo, b.Lo, 0)
	_, borrow = bits.Sub64(a.Hi, b.Hi, borrow)
	return borrow
}

func less(a, b xxh3.Uint128) bool { return below(a, b) == 1 }

func compare(a, b xxh3.Uint128) int { return int(below(b, a)) - int(below(a, b)) }

func appendHash(data []byte, h xxh3.Uint128) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, h.Hi), h.Lo)
}

func hashAt(data []byte) xxh3.Uint128 {
	return xxh3.Uint128{Hi: binary.BigEndian.Uint64(data), Lo: binary.BigEndian.Uint64(data[8:])}
}

// writeSize is how many bytes are gathered for one write to a scratch file.
const writeSize = 64 << 10

// scratch is an append-only file that is made by the first write.
type scratch struct {
	dir  string
	file *os.File
	size int64
	// linked says that the system would not remove the file while it was open.
	linked bool
}

func (s *scratch) write(data []byte) error {
	if s.file == nil {
		if err := os.MkdirAll(s.dir, 0o700); err != nil {
			return s.explain(err)
		}
		file, err := os.CreateTemp(s.dir, ".rivet-spill-*")
		if err != nil {
			return s.explain(err)
		}
		s.file, s.linked = file, os.Remove(file.Name()) != nil
	}
	if _, err := s.file.WriteAt(data, s.size); err != nil {
		return s.explain(err)
	}
	s.size += int64(len(data))
	return nil
}

func (s *scratch) read(data []byte, offset int64) error {
	if _, err := s.file.ReadAt(data, offset); err != nil {
		return s.explain(err)
	}
	return nil
}

func (s *scratch) close() error {
	if s.file == nil {
		return nil
	}
	err := s.file.Close()
	if s.linked {
		err = errors.Join(err, os.Remove(s.file.Name()))
	}
	s.file = nil
	return err
}

func (s *scratch) explain(err error) error {
	return fail.Permanent.Errorf("cannot keep row hashes in %s: %w", s.dir, err).
		WithRemedy("make sure that the directory is writable and has free space")
}
