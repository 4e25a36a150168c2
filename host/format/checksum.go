package format

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/host/csv"
	"github.com/rivet-export/rivet/host/rowhash"
	"github.com/rivet-export/rivet/sdk/column"
)

// Checksum is the sum of rows' 128-bit digests, so their order does not matter.
// The zero Checksum is that of no rows. Compare with ==, within one format.
type Checksum struct{ Hi, Lo uint64 }

// Add adds other's rows to c.
func (c *Checksum) Add(other Checksum) {
	var carry uint64
	c.Lo, carry = bits.Add64(c.Lo, other.Lo, 0)
	c.Hi += other.Hi + carry
}

// String is 32 hex digits.
func (c Checksum) String() string { return fmt.Sprintf("%016x%016x", c.Hi, c.Lo) }

// metaColumns are left out of a checksum where they trail the other columns.
var metaColumns = []string{"_rivet_exported_at", "_rivet_row_hash"}

// Summer computes the checksum that Scan finds in a file of the same rows.
type Summer struct {
	sum     Checksum
	columns int

	// Parquet rows are digested from their values, CSV rows from their text.
	digester *rowhash.Digester
	digests  []xxh3.Uint128
	renderer csv.Renderer
	text     []byte
}

// NewSummer sums batches that start with the given fields, less any trailing meta columns.
func NewSummer(format string, fields []column.Field) *Summer {
	s := &Summer{columns: len(fields)}
	for s.columns > 1 && slices.Contains(metaColumns, fields[s.columns-1].Name) {
		s.columns--
	}
	if format != CSV {
		positions := make([]int, s.columns)
		for i := range positions {
			positions[i] = i
		}
		s.digester = rowhash.NewDigester(positions)
	}
	return s
}

// Add adds rows from to to.
func (s *Summer) Add(b column.Batch, from, to int) {
	if s.digester == nil {
		for i := from; i < to; i++ {
			s.text = s.renderer.AppendRow(s.text[:0], b[:s.columns], i)
			s.sum.Add(Checksum(xxh3.Hash128(s.text)))
		}
		return
	}
	const stepRows = 1024
	for ; from < to; from += stepRows {
		s.digests = s.digester.Append(s.digests[:0], b, from, min(from+stepRows, to))
		for _, digest := range s.digests {
			s.sum.Add(Checksum(digest))
		}
	}
}

// Sum is the checksum of the rows added since the last Reset.
func (s *Summer) Sum() Checksum { return s.sum }

// Reset forgets the rows.
func (s *Summer) Reset() { s.sum = Checksum{} }
