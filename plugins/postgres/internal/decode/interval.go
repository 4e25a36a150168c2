package decode

import (
	"encoding/binary"
	"math"
	"strconv"
)

func (f *field) interval(b []byte) {
	micros := int64(binary.BigEndian.Uint64(b))
	days, months := int32(binary.BigEndian.Uint32(b[8:])), int32(binary.BigEndian.Uint32(b[12:]))
	switch {
	case micros == math.MaxInt64 && days == math.MaxInt32 && months == math.MaxInt32:
		f.unfit("infinity")
	case micros == math.MinInt64 && days == math.MinInt32 && months == math.MinInt32:
		f.unfit("-infinity")
	default:
		f.vector.Data = appendInterval(f.vector.Data, int64(months), int64(days), micros)
		f.vector.EndBytes()
	}
}

// appendInterval spells ISO 8601, with a sign on each part and none that is zero.
func appendInterval(dst []byte, months, days, micros int64) []byte {
	const second, minute, hour = 1_000_000, 60_000_000, 3_600_000_000
	if months == 0 && days == 0 && micros == 0 {
		return append(dst, "PT0S"...)
	}
	dst = appendPart(appendPart(appendPart(append(dst, 'P'), months/12, 'Y'), months%12, 'M'), days, 'D')
	if micros == 0 {
		return dst
	}
	dst = appendPart(appendPart(append(dst, 'T'), micros/hour, 'H'), micros%hour/minute, 'M')
	if micros %= minute; micros%second == 0 {
		return appendPart(dst, micros/second, 'S')
	}
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	dst = strconv.AppendInt(dst, micros/second, 10)
	// The leading 1 keeps the fraction's zeros, and then gives way to the point.
	point := len(dst)
	dst = strconv.AppendInt(dst, second+micros%second, 10)
	dst[point] = '.'
	return append(dst, 'S')
}

func appendPart(dst []byte, n int64, unit byte) []byte {
	if n == 0 {
		return dst
	}
	return append(strconv.AppendInt(dst, n, 10), unit)
}
