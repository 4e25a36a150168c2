// Package rowhash hashes rows: as text for the _rivet_row_hash column, and from
// their binary values for Rivet's own comparisons.
package rowhash

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/sdk/column"
)

// Hasher computes the _rivet_row_hash column.
type Hasher struct {
	columns []int
	row     []byte
}

// NewHasher covers the columns at the given positions, in that order.
func NewHasher(columns []int) *Hasher { return &Hasher{columns: columns} }

// Append appends the hash of each row of b to dst, an int8 vector.
func (h *Hasher) Append(dst *column.Vector, b column.Batch) {
	row := h.row
	for i := range b.Rows() {
		row = row[:0]
		for _, c := range h.columns {
			row = appendCell(row, b[c], i)
		}
		dst.Append64(xxh3.Hash128(row).Lo)
	}
	h.row = row
}

func appendCell(dst []byte, v *column.Vector, i int) []byte {
	if v.IsNull(i) {
		return append(dst, 0)
	}
	if v.Elems != nil {
		dst = binary.LittleEndian.AppendUint32(append(dst, 1), uint32(v.Offsets[i+1]-v.Offsets[i]))
		for e := v.Offsets[i]; e < v.Offsets[i+1]; e++ {
			dst = appendCell(dst, v.Elems, int(e))
		}
		return dst
	}
	start := len(dst) + 5
	dst = appendText(append(dst, 1, 0, 0, 0, 0), v, i)
	binary.LittleEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func appendText(dst []byte, v *column.Vector, i int) []byte {
	switch kind := v.Type.Kind; {
	case kind == column.Float32:
		return appendFloat(dst, float64(column.Values[float32](v)[i]), 32, -6, 13)
	case kind == column.Float64:
		return appendFloat(dst, column.Values[float64](v)[i], 64, -5, 16)
	case kind == column.UUID:
		return hex.AppendEncode(dst, v.Fixed(i))
	case kind.IsZoned():
		dst = v.Format(dst, i)
		return append(trimFraction(dst[:len(dst)-1]), 'Z')
	case kind == column.Time, kind.IsTimestamp():
		return trimFraction(v.Format(dst, i))
	}
	return v.Format(dst, i)
}

// trimFraction shortens the 6 or 9 fraction digits that end text to the fewest of 0, 3, 6 or 9.
func trimFraction(text []byte) []byte {
	for string(text[len(text)-3:]) == "000" {
		text = text[:len(text)-3]
	}
	return bytes.TrimSuffix(text, []byte("."))
}

// appendFloat uses an exponent only outside [10^lowest, 10^beyond).
func appendFloat(dst []byte, f float64, bitSize, lowest, beyond int) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	}
	start := len(dst)
	dst = strconv.AppendFloat(dst, f, 'e', -1, bitSize)
	exponentAt := bytes.LastIndexByte(dst, 'e') + 1
	if exponent, _ := strconv.Atoi(string(dst[exponentAt:])); exponent < lowest || exponent >= beyond {
		return strconv.AppendInt(dst[:exponentAt], int64(exponent), 10)
	}
	if dst = strconv.AppendFloat(dst[:start], f, 'f', -1, bitSize); f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}
