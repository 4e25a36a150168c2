package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

// appender appends what the driver gives for selectFor's expression to field i.
func appender(out *sdk.Writer, i int) sqlsource.Appender {
	f := field{out: out, i: i, v: out.Vectors()[i]}
	n, kind := nativeOf(out.Described(i)), f.v.Type.Kind
	switch described := out.Described(i).Type.Kind; {
	case n.isSpatial() && kind == column.Binary:
	case n.comesAsUTF16():
		return typed(f, f.appendUTF16)
	case n.name == "timestamp" && kind != column.Binary:
		return typed(f, func(version []byte) { f.text(appendHex(f.scratch[:0], version)) })
	case described == column.Decimal:
		return typed(f, func(digits []byte) { out.Text(i, f.v, digits) })
	case described == column.UUID:
		return typed(f, f.appendGUID)
	case kind == column.Text && (described.IsDated() || described == column.Time):
		layout := n.timeLayout()
		return typed(f, func(t time.Time) { f.text(t.AppendFormat(f.scratch[:0], layout)) })
	case described == column.Time:
		return typed(f, f.appendClock)
	case described == column.Float32 && kind == described:
		return typed(f, func(x float64) { f.v.Append32(math.Float32bits(float32(x))) })
	case described == column.Float32:
		return typed(f, func(x float64) { out.Value(i, float32(x)) })
	case described == column.Bool && kind == described:
		return typed(f, f.v.AppendBool)
	}
	return func(value any) { out.Value(i, value) }
}

type field struct {
	out     *sdk.Writer
	i       int
	v       *column.Vector
	scratch []byte
}

// typed leaves NULL to the Writer, and the values of a column that has changed its type.
func typed[T any](f field, appendValue func(T)) sqlsource.Appender {
	return func(value any) {
		if x, ok := value.(T); ok {
			appendValue(x)
		} else {
			f.out.Value(f.i, value)
		}
	}
}

func (f *field) text(text []byte) {
	f.scratch = text
	f.out.Text(f.i, f.v, text)
}

func (f *field) appendUTF16(units []byte) {
	if f.v.Type.Kind == column.Text {
		if data, paired := appendUTF8(f.v.Data, units); paired {
			f.v.Data = data
			f.v.EndBytes()
			return
		}
	}
	text, _ := appendUTF8(f.scratch[:0], units)
	f.text(text)
}

// appendUTF8 converts little-endian UTF-16. Half a surrogate pair keeps its number, in three
// bytes that are not valid UTF-8, and makes paired false.
func appendUTF8(dst, units []byte) (_ []byte, paired bool) {
	dst, paired = slices.Grow(dst, len(units)/2), true
	for len(units) >= 2 {
		if len(units) >= 8 && binary.LittleEndian.Uint64(units)&0xFF80_FF80_FF80_FF80 == 0 {
			dst, units = append(dst, units[0], units[2], units[4], units[6]), units[8:]
			continue
		}
		r := rune(binary.LittleEndian.Uint16(units))
		if units = units[2:]; utf16.IsSurrogate(r) && len(units) >= 2 {
			if whole := utf16.DecodeRune(r, rune(binary.LittleEndian.Uint16(units))); whole != utf8.RuneError {
				r, units = whole, units[2:]
			}
		}
		if utf16.IsSurrogate(r) {
			dst, paired = append(dst, 0xED, 0x80|byte(r>>6)&0x3F, 0x80|byte(r)&0x3F), false
		} else {
			dst = utf8.AppendRune(dst, r)
		}
	}
	return dst, paired
}

// appendGUID turns the three little-endian fields of the wire's form around.
func (f *field) appendGUID(b []byte) {
	if len(b) != 16 {
		f.out.Unfit(f.i, f.v, b)
		return
	}
	id := [16]byte{b[3], b[2], b[1], b[0], b[5], b[4], b[7], b[6], b[8], b[9], b[10], b[11], b[12], b[13], b[14], b[15]}
	if f.v.Type.Kind == column.UUID {
		f.v.AppendFixed(id[:])
	} else {
		f.out.Value(f.i, id)
	}
}

const clockLayout = "15:04:05.0000000"

func (f *field) appendClock(t time.Time) {
	if t.Nanosecond()%1000 != 0 {
		f.out.Unfit(f.i, f.v, t.AppendFormat(f.scratch[:0], clockLayout))
		return
	}
	f.v.Append64(uint64(t.Sub(time.Time{}).Microseconds()))
}

// timeLayout spells a date or a time as the server does, with every digit and the stored offset.
func (n native) timeLayout() string {
	clock := strings.TrimSuffix(clockLayout[:len("15:04:05.")+min(n.size, 7)], ".")
	switch n.name {
	case "date":
		return time.DateOnly
	case "time":
		return clock
	case "datetime":
		return time.DateTime + ".000"
	case "datetimeoffset":
		return time.DateOnly + " " + clock + " -07:00"
	}
	return time.DateOnly + " " + clock
}

func appendHex(dst, b []byte) []byte { return fmt.Appendf(dst, "0x%X", b) }
