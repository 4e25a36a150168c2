package rowhash

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/sdk/column"
)

// Digester gives 128-bit digests of rows. Incremental state stores them, so they
// must never change.
//
// A digest is XXH3-128 of one fixed-size slot per column. NULL is a slot of zeros;
// any other slot is the byte 1 and then a bool's 0 or 1, a fixed-width value's bytes,
// or the XXH3-128 (low half first, little-endian) of a byte string or of a list's
// element slots.
type Digester struct {
	columns        []int
	rows, elements []byte
}

// NewDigester covers the columns at the given positions, in that order.
func NewDigester(columns []int) *Digester { return &Digester{columns: columns} }

// blockBytes keeps the rows under construction in the CPU's cache.
const blockBytes = 32 << 10

// Append appends the digest of each of the rows from to to.
func (d *Digester) Append(dst []xxh3.Uint128, b column.Batch, from, to int) []xxh3.Uint128 {
	rowSize := 0
	for _, c := range d.columns {
		rowSize += slotSize(b[c].Type)
	}
	for from < to {
		n := min(to-from, max(blockBytes/max(rowSize, 1), 8))
		d.rows = zeroed(d.rows, n*rowSize)
		at := 0
		for _, c := range d.columns {
			d.fill(d.rows[at:], rowSize, b[c], from, from+n)
			at += slotSize(b[c].Type)
		}
		for i := range n {
			dst = append(dst, xxh3.Hash128(d.rows[i*rowSize:(i+1)*rowSize]))
		}
		from += n
	}
	return dst
}

// Row is the digest of row i. Append is faster for many rows.
func (d *Digester) Row(b column.Batch, i int) xxh3.Uint128 {
	var one [1]xxh3.Uint128
	return d.Append(one[:0], b, i, i+1)[0]
}

func slotSize(t column.Type) int {
	switch {
	case t.Kind == column.Bool:
		return 2
	case t.Width() > 0:
		return 1 + t.Width()
	}
	return 17
}

func zeroed(b []byte, n int) []byte {
	b = slices.Grow(b[:0], n)[:n]
	clear(b)
	return b
}

// fill writes the slots of values from to to, stride bytes apart, over zeros.
func (d *Digester) fill(slots []byte, stride int, v *column.Vector, from, to int) {
	width := v.Type.Width()
	for i, at := from, 0; i < to; i, at = i+1, at+stride {
		if v.IsNull(i) {
			continue
		}
		slots[at] = 1
		switch value := slots[at+1:]; {
		case width == 8:
			*(*[8]byte)(value) = [8]byte(v.Data[8*i:])
		case width == 4:
			*(*[4]byte)(value) = [4]byte(v.Data[4*i:])
		case width > 0:
			copy(value, v.Fixed(i))
		case v.Elems != nil:
			first, end, size := int(v.Offsets[i]), int(v.Offsets[i+1]), slotSize(v.Elems.Type)
			d.elements = zeroed(d.elements, (end-first)*size)
			d.fill(d.elements, size, v.Elems, first, end)
			putDigest(value, d.elements)
		case v.Offsets != nil:
			putDigest(value, v.Bytes(i))
		default:
			value[0] = v.Data[i>>3] >> (i & 7) & 1
		}
	}
}

func putDigest(dst, value []byte) {
	digest := xxh3.Hash128(value)
	binary.LittleEndian.PutUint64(dst, digest.Lo)
	binary.LittleEndian.PutUint64(dst[8:], digest.Hi)
}
