package decode

import (
	"encoding/hex"
	"math"
	"strconv"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk/column"
)

// convert appends a value by way of its text. It serves overrides and values that do not fit.
func (d *Decoder) convert(i int, cell []byte) {
	f, text := &d.fields[i], d.scratch[:0]
	switch c, kind := f.column, f.vector.Type.Kind; c.Type {
	case wire.Tiny, wire.Short, wire.Int24, wire.Long, wire.LongLong, wire.Year:
		text = appendInteger(text, c, cell)
	case wire.Bit:
		var n uint64
		for _, b := range cell {
			n = n<<8 | uint64(b)
		}
		text = strconv.AppendUint(text, n, 10)
	case wire.Float:
		x := float64(math.Float32frombits(uint32(wire.Uint(cell))))
		if kind == column.Float64 {
			f.vector.Append64(math.Float64bits(x))
			return
		}
		text = appendFloat(text, x, 32)
	case wire.Double:
		text = appendFloat(text, math.Float64frombits(wire.Uint(cell)), 64)
	case wire.Date, wire.DateTime, wire.Timestamp, wire.Time:
		text = appendTemporal(text, c, cell)
	case wire.Geometry:
		if kind == column.Binary {
			f.vector.AppendBytes(cell)
			return
		}
		text = hex.AppendEncode(text, cell)
	default:
		if c.Binary && c.Type != wire.Decimal {
			d.sink.Value(i, cell)
		} else {
			d.sink.Text(i, f.vector, cell)
		}
		return
	}
	d.scratch = text
	d.sink.Text(i, f.vector, text)
}

// integerOf widens a cell to 64 bits.
func integerOf(c *wire.Column, cell []byte) uint64 {
	if c.Unsigned {
		return wire.Uint(cell)
	}
	spare := 64 - 8*len(cell)
	return uint64(int64(wire.Uint(cell)<<spare) >> spare)
}

func appendInteger(dst []byte, c *wire.Column, cell []byte) []byte {
	n := integerOf(c, cell)
	if !c.Unsigned {
		return strconv.AppendInt(dst, int64(n), 10)
	}
	var buffer [20]byte
	digits := strconv.AppendUint(buffer[:0], n, 10)
	const widest = 255
	for width := len(digits); c.ZeroFill && width < min(c.Length, widest); width++ {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// appendFloat gives the fewest digits that read back as x. The server's own text drops some.
func appendFloat(dst []byte, x float64, bits int) []byte {
	if size := math.Abs(x); size != 0 && (size < 1e-15 || size >= 1e15) {
		return strconv.AppendFloat(dst, x, 'e', -1, bits)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, bits)
}
