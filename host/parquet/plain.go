package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"unsafe"

	"github.com/parquet-go/parquet-go/format"

	"github.com/rivet-export/rivet/sdk/column"
)

// This file turns Arrow's layout into PLAIN, which leaves NULLs out. A mask has a byte
// per value, 0 for NULL and otherwise 1; a nil mask means that no value is NULL.

// cast views little-endian values as another type.
func cast[To, From any](s []From) []To {
	var from From
	var to To
	size := len(s) * int(unsafe.Sizeof(from)) / int(unsafe.Sizeof(to))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size)
}

// extend lengthens s by n values, which hold anything, and also returns them.
func extend[T any](s []T, n int) (all, added []T) {
	all = slices.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}

func appendRepeated(dst []byte, b byte, n int) []byte {
	dst, added := extend(dst, n)
	if n > 0 {
		added[0] = b
	}
	for done := 1; done < n; done *= 2 {
		copy(added[done:], added[:done])
	}
	return dst
}

// appendBits appends bits from to to as a byte each. Bits past the end are ones.
func appendBits(dst, bits []byte, from, to int) []byte {
	dst, out := extend(dst, to-from)
	for i := from; i < to; {
		b := byte(0xFF)
		if i>>3 < len(bits) {
			b = bits[i>>3]
		}
		if i&7 != 0 || to-i < 8 {
			out[i-from] = b >> (i & 7) & 1
			i++
			continue
		}
		spread := uint64(b) * 0x0101010101010101 & 0x8040201008040201
		binary.LittleEndian.PutUint64(out[i-from:], (spread+0x7F7F7F7F7F7F7F7F)>>7&0x0101010101010101)
		i += 8
	}
	return dst
}

// appendPacked undoes appendBits.
func appendPacked(dst, bools []byte) []byte {
	for len(bools) > 0 {
		var eight [8]byte
		if len(bools) >= 8 {
			eight, bools = [8]byte(bools), bools[8:]
		} else {
			copy(eight[:], bools)
			bools = nil
		}
		dst = append(dst, byte(binary.LittleEndian.Uint64(eight[:])*0x0102040810204080>>56))
	}
	return dst
}

// maskOf is the mask of values from to to, built in *scratch.
func maskOf(scratch *[]byte, v *column.Vector, from, to int) []byte {
	if v.Nulls == 0 {
		return nil
	}
	if *scratch = appendBits((*scratch)[:0], v.Valid, from, to); bytes.IndexByte(*scratch, 0) < 0 {
		return nil
	}
	return *scratch
}

// appendKept appends the values that mask keeps. src may lie just past the end of dst.
func appendKept[T any](dst, src, mask []byte) []byte {
	if mask == nil {
		return append(dst, src...)
	}
	dst, added := extend(dst, len(src))
	out, kept := cast[T](added), 0
	for i, value := range cast[T](src)[:len(mask)] {
		out[kept] = value
		kept += int(mask[i])
	}
	return dst[:len(dst)-len(cast[byte](out[kept:]))]
}

var errPrecision = errors.New("a decimal has more digits than its type")

// appendPlain appends the values from to to of v that mask keeps.
func (l *leaf) appendPlain(dst []byte, v *column.Vector, from, to int, mask []byte) ([]byte, error) {
	start, width := len(dst), l.value.Width()
	switch l.physical {
	case format.ByteArray:
		return appendByteArrays(dst, v, from, to, mask), nil
	case format.Boolean:
		dst = appendBits(dst, v.Data, from, to)
		return appendKept[byte](dst[:start], dst[start:], mask), nil
	}
	src := v.Data[from*width : to*width]
	switch {
	case width == 2:
		dst, added := extend(dst, 2*len(src))
		out := cast[int32](added)
		for i, value := range cast[int16](src) {
			out[i] = int32(value)
		}
		return appendKept[int32](dst[:start], added, mask), nil
	case width == 4:
		return appendKept[int32](dst, src, mask), nil
	case width == 8:
		return appendKept[int64](dst, src, mask), nil
	case l.value.Kind == column.UUID:
		return appendKept[[16]byte](dst, src, mask), nil
	case l.physical == format.Int32:
		return appendNarrowed[int32](dst, cast[[2]int64](src), mask)
	case l.physical == format.Int64:
		return appendNarrowed[int64](dst, cast[[2]int64](src), mask)
	}
	return appendBigEndian(dst, src, width, l.width, mask)
}

func appendByteArrays(dst []byte, v *column.Vector, from, to int, mask []byte) []byte {
	dst, out := extend(dst, v.Size(from, to))
	at, data, offsets := 0, v.Data, v.Offsets[from:to+1]
	for i, end := range offsets[1:] {
		if mask == nil || mask[i] != 0 {
			value := data[offsets[i]:end]
			binary.LittleEndian.PutUint32(out[at:], uint32(len(value)))
			at += 4 + copy(out[at+4:], value)
		}
	}
	return dst[:len(dst)-len(out)+at]
}

func appendNarrowed[T int32 | int64](dst []byte, decimals [][2]int64, mask []byte) ([]byte, error) {
	size := int(unsafe.Sizeof(T(0)))
	dst, added := extend(dst, size*len(decimals))
	out, kept, lost := cast[T](added), 0, int64(0)
	for i := range decimals {
		keep := 1
		if mask != nil {
			keep = int(mask[i])
		}
		low, high := decimals[i][0], decimals[i][1]
		out[kept] = T(low)
		lost |= ((int64(T(low)) ^ low) | (low>>63 ^ high)) & -int64(keep)
		kept += keep
	}
	if lost != 0 {
		return dst, errPrecision
	}
	return dst[:len(dst)-len(added)+size*kept], nil
}

// appendBigEndian turns decimals of width bytes round, and keeps their low narrow bytes.
func appendBigEndian(dst, src []byte, width, narrow int, mask []byte) ([]byte, error) {
	var turned [32]byte
	for i := range len(src) / width {
		if mask != nil && mask[i] == 0 {
			continue
		}
		for at := 0; at < width; at += 8 {
			binary.BigEndian.PutUint64(turned[width-8-at:], binary.LittleEndian.Uint64(src[i*width+at:]))
		}
		value := turned[width-narrow : width]
		for _, b := range turned[:width-narrow] {
			if b != byte(int8(value[0])>>7) {
				return dst, errPrecision
			}
		}
		dst = append(dst, value...)
	}
	return dst, nil
}

// byteArrays walks PLAIN values of the given width, or with width 0, of any length.
func byteArrays(plain []byte, width int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(plain) > 0 {
			n := width
			if width == 0 {
				n, plain = int(binary.LittleEndian.Uint32(plain)), plain[4:]
			}
			if !yield(plain[:n]) {
				return
			}
			plain = plain[n:]
		}
	}
}
