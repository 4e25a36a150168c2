// Package decode appends rows of MySQL's binary protocol to column vectors.
package decode

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk/column"
)

// Sink is the part of sdk.Writer that takes the values with no fast path.
type Sink interface {
	Value(i int, value any)
	Text(i int, v *column.Vector, text []byte)
	CheckSize(i, size int) error
}

// form is a fast path: a pair of a wire type and a vector's type.
type form uint8

const (
	converted form = iota
	bits64
	bits32
	bits16
	unsigned32
	signed8
	unsigned8
	// The forms from here on go to the Sink when a value is not ordinary.
	boolean
	integer
	text
	blob
	decimal
	date
	timestamp
	clock
)

type field struct {
	vector *column.Vector
	form   form
	width  int
	column *wire.Column
	// The latest date that was read, and its days since 1970. Neighbouring rows often share it.
	date uint32
	days int64
}

// Decoder decodes the rows of one result.
type Decoder struct {
	fields  []field
	sink    Sink
	scratch []byte
}

// New returns a decoder that appends each column to the vector at its position.
func New(columns []wire.Column, vectors column.Batch, sink Sink) *Decoder {
	d := &Decoder{sink: sink}
	for i, c := range columns {
		d.fields = append(d.fields, field{vector: vectors[i], form: formOf(c, vectors[i].Type), width: c.Type.Width(), column: &c, date: epoch})
	}
	return d
}

func formOf(c wire.Column, to column.Type) form {
	from, width := Describe(c).Type, c.Type.Width()
	switch kind := to.Kind; {
	case c.Type == wire.Geometry:
	case kind == column.Bool && from == to:
		return boolean
	case from == to && width == to.Width() && width > 0:
		return map[int]form{2: bits16, 4: bits32, 8: bits64}[width]
	case from == to && width == 4:
		return unsigned32
	case kind == column.Int16 && width == 1 && c.Unsigned:
		return unsigned8
	case kind == column.Int16 && width == 1:
		return signed8
	case kind.IsInteger() && from.Kind.IsInteger() && from.Kind != column.Uint64 && width > 0:
		return integer
	case kind == column.Binary && from.Kind.IsBytes():
		return blob
	case from.Kind.IsString() && (from == to || kind == column.Text):
		return text
	case kind == column.Decimal && from.Kind == kind:
		return decimal
	case kind == column.Date && from == to:
		return date
	case (kind == column.Timestamp || kind == column.TimestampTZ) && from.Kind.IsDated():
		return timestamp
	case kind == column.Time && from == to:
		return clock
	}
	return converted
}

// TrustJSON says that the server checks text column i to be JSON, so the decoder need not.
func (d *Decoder) TrustJSON(i int) {
	if f := &d.fields[i]; f.vector.Type.Kind == column.JSON {
		f.form = text
	}
}

// A row is a zero byte, a bitmap of NULLs that starts at its third bit, and the other values.
const firstNullBit = 8 + 2

func (d *Decoder) firstValue() int { return (firstNullBit + len(d.fields) + 7) / 8 }

func isNull(row []byte, i int) bool {
	bit := uint(i + firstNullBit)
	return row[bit/8]&(1<<(bit%8)) != 0
}

// Row appends one row. After an error the vectors differ in length.
func (d *Decoder) Row(row []byte) error {
	at := d.firstValue()
	if len(row) < at {
		return mysql.ErrMalformPkt
	}
	for i := range d.fields {
		f := &d.fields[i]
		v := f.vector
		if isNull(row, i) {
			v.AppendNull()
			continue
		}
		size := f.width
		if size == 0 {
			if at < len(row) && row[at] < 0xFB {
				size, at = int(row[at]), at+1
			} else if n, prefix := wire.Length(row[at:]); prefix > 0 && n <= uint64(len(row)) {
				size, at = int(n), at+prefix
			} else {
				return mysql.ErrMalformPkt
			}
		}
		if size > len(row)-at {
			return mysql.ErrMalformPkt
		}
		cell := row[at : at+size]
		at += size

		done := true
		switch f.form {
		case bits64:
			v.Append64(binary.LittleEndian.Uint64(cell))
		case bits32:
			v.Append32(binary.LittleEndian.Uint32(cell))
		case bits16:
			v.Append16(binary.LittleEndian.Uint16(cell))
		case unsigned32:
			v.Append64(uint64(binary.LittleEndian.Uint32(cell)))
		case signed8:
			v.Append16(uint16(int8(cell[0])))
		case unsigned8:
			v.Append16(uint16(cell[0]))
		case boolean:
			if done = len(cell) == 1 && cell[0] <= 1; done {
				v.AppendBool(cell[0] == 1)
			}
		case integer:
			done = v.AppendInt(int64(integerOf(f.column, cell)))
		case text:
			// MariaDB lets surrogates through.
			if done = utf8.Valid(cell); done {
				v.AppendBytes(cell)
			}
		case blob:
			v.AppendBytes(cell)
		case decimal:
			x, ok := unscaled(cell, int(v.Type.Scale))
			done = ok && v.AppendInt(x)
		case date:
			if done = len(cell) == 4 && f.setDate(cell); done {
				v.Append32(uint32(f.days))
			}
		case timestamp:
			if done = len(cell) >= 4 && f.setDate(cell); done {
				var micros int64
				if micros, done = timeOfDay(cell[4:]); done {
					v.Append64(uint64(f.days*microsPerDay + micros))
				}
			}
		case clock:
			var micros int64
			if micros, done = withinDay(cell); done {
				v.Append64(uint64(micros))
			}
		default:
			done = false
		}
		if !done {
			d.convert(i, cell)
		}
	}
	if at != len(row) {
		return mysql.ErrMalformPkt
	}
	return nil
}

// CheckSizes refuses a row, of which it has only the start, if that shows a value to be too large.
func (d *Decoder) CheckSizes(start []byte) error {
	at := d.firstValue()
	for i := 0; i < len(d.fields) && at < len(start); i++ {
		if isNull(start, i) {
			continue
		}
		if at += d.fields[i].width; d.fields[i].width == 0 {
			n, prefix := wire.Length(start[at:])
			size := int(min(n, 1<<31-1))
			if err := d.sink.CheckSize(i, size); err != nil || prefix == 0 {
				return err
			}
			at += prefix + size
		}
	}
	return nil
}

// unscaled reads a decimal of at most 18 digits, with exactly scale of them after the point.
func unscaled(cell []byte, scale int) (x int64, ok bool) {
	negative := len(cell) > 0 && cell[0] == '-'
	if negative {
		cell = cell[1:]
	}
	point := -1
	if scale > 0 {
		if point = len(cell) - scale - 1; point < 0 || cell[point] != '.' {
			return 0, false
		}
	}
	for i, c := range cell {
		if c-'0' <= 9 {
			x = x*10 + int64(c-'0')
		} else if i != point {
			return 0, false
		}
	}
	if negative {
		x = -x
	}
	return x, len(cell) > 0 && len(cell) <= 18
}
