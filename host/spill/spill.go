// Package spill holds multisets of 128-bit hashes in a few MiB of memory, and
// the rest in private scratch files.
package spill

import (
	"encoding/binary"
	"errors"
	"iter"
	"math/bits"

	"github.com/zeebo/xxh3"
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
