package parquet

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/rivet-export/rivet/sdk/column"
)

// maxBoundBytes is about the most of a long value that goes into statistics.
const maxBoundBytes = 64

// bounds are the least and greatest of a chunk's values, as PLAIN without a length prefix.
type bounds struct {
	least, greatest []byte
	seen            bool
}

// observe widens b to cover PLAIN values.
func (b *bounds) observe(l *leaf, plain []byte) {
	switch {
	case len(plain) == 0, l.value.Kind == column.JSON: // a cut document would not be JSON
	case l.value.Kind == column.Uint64:
		observeNumbers[uint64](b, plain)
	case l.physical == format.Int32:
		observeNumbers[int32](b, plain)
	case l.physical == format.Int64:
		observeNumbers[int64](b, plain)
	case l.physical == format.Float:
		observeNumbers[float32](b, plain)
	case l.physical == format.Double:
		observeNumbers[float64](b, plain)
	case l.physical == format.Boolean:
		for value := range byte(2) {
			if at := bytes.IndexByte(plain, value); at >= 0 {
				observeNumbers[byte](b, plain[at:at+1])
			}
		}
	case l.value.Kind == column.Decimal:
		b.observeBytes(plain, l.width, compareSigned)
	default:
		b.observeBytes(plain, l.width, bytes.Compare)
	}
}

// observeNumbers leaves both bounds NaN once it has met one.
func observeNumbers[T byte | int32 | int64 | uint64 | float32 | float64](b *bounds, plain []byte) {
	values := cast[T](plain)
	least, greatest := values[0], values[0]
	if b.seen {
		least, greatest = cast[T](b.least)[0], cast[T](b.greatest)[0]
	}
	for _, value := range values {
		least, greatest = min(least, value), max(greatest, value)
	}
	b.set(cast[byte]([]T{least}), cast[byte]([]T{greatest}))
}

func (b *bounds) observeBytes(plain []byte, width int, compare func(a, b []byte) int) {
	least, greatest, seen := b.least, b.greatest, b.seen
	for value := range byteArrays(plain, width) {
		// One byte more than is written shows that a value was cut.
		switch value = value[:min(len(value), maxBoundBytes+1)]; {
		case !seen:
			least, greatest, seen = value, value, true
		case compare(value, greatest) > 0:
			greatest = value
		case compare(value, least) < 0:
			least = value
		}
	}
	b.set(least, greatest)
}

func (b *bounds) set(least, greatest []byte) {
	b.least, b.greatest, b.seen = append(b.least[:0], least...), append(b.greatest[:0], greatest...), true
}

// compareSigned orders big-endian two's complement numbers of one length.
func compareSigned(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

// written gives the bounds for the footer, or nils if there are none to trust.
func (b *bounds) written(l *leaf) (least, greatest []byte) {
	if !b.seen {
		return nil, nil
	}
	least, greatest = append([]byte{}, b.least...), append([]byte{}, b.greatest...)
	ok := true
	switch l.physical {
	case format.Float:
		ok = widenZeros(&cast[float32](least)[0], &cast[float32](greatest)[0])
	case format.Double:
		ok = widenZeros(&cast[float64](least)[0], &cast[float64](greatest)[0])
	case format.ByteArray:
		isText := l.value.Kind.IsString()
		if least = shorten(least, isText); len(greatest) > maxBoundBytes {
			greatest, ok = successor(shorten(greatest, isText), isText)
		}
	}
	if !ok {
		return nil, nil
	}
	return least, greatest
}

// widenZeros makes a bound of zero cover both zeros. It returns false for NaN, which
// readers order in different ways: with bounds that leave it out, some would skip its rows.
func widenZeros[T float32 | float64](least, greatest *T) bool {
	if *least == 0 {
		*least = T(math.Copysign(0, -1))
	}
	if *greatest == 0 {
		*greatest = 0
	}
	return !math.IsNaN(float64(*least))
}

func shorten(value []byte, isText bool) []byte {
	n := min(len(value), maxBoundBytes)
	for isText && 0 < n && n < len(value) && !utf8.RuneStart(value[n]) {
		n--
	}
	return value[:n]
}

// successor is a value above all that start with prefix, if there is one.
func successor(prefix []byte, isText bool) ([]byte, bool) {
	for len(prefix) > 0 {
		last, size := rune(prefix[len(prefix)-1]), 1
		if isText {
			last, size = utf8.DecodeLastRune(prefix)
		}
		prefix = slices.Clip(prefix[:len(prefix)-size])
		switch {
		case isText && utf8.ValidRune(last+1):
			return utf8.AppendRune(prefix, last+1), true
		case !isText && last < 0xFF:
			return append(prefix, byte(last+1)), true
		}
	}
	return nil, false
}
