package sdk

import (
	"encoding"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

// Row writes one row: a value, as Value takes them, for each column of the source's schema.
func (w *Writer) Row(values ...any) error {
	if w.err != nil {
		return w.err
	}
	if len(values) != len(w.described.Columns) {
		return w.bug("wrote a row of %d values for %d columns", len(values), len(w.described.Columns))
	}
	for i, position := range w.positions {
		w.Value(i, values[position])
	}
	return w.EndRows()
}

func (w *Writer) bug(format string, args ...any) error {
	if w.err == nil {
		w.err = fail.Bug.Errorf("the source "+format, args...)
	}
	return w.err
}

// Value appends to field i: nil, a bool, a number, a string, a []byte, a [16]byte, a
// time.Time, a time.Duration since midnight, an encoding.TextMarshaler, a slice of
// these for a list, or a pointer to one. Give a decimal as a string. A value that the
// type cannot hold goes to Unfit.
func (w *Writer) Value(i int, value any) { w.appendValue(i, w.batch[i], w.Described(i).Type, value) }

func (w *Writer) appendValue(i int, v *column.Vector, described column.Type, value any) {
	kind, text := v.Type.Kind, w.scratch[:0]
	switch x := value.(type) {
	case nil:
		v.AppendNull()
		return
	case string:
		w.appendString(i, v, described, unsafe.Slice(unsafe.StringData(x), len(x)))
		return
	case []byte:
		w.appendBytes(i, v, described.Kind, x)
		return
	case [16]byte:
		w.appendBytes(i, v, column.UUID, x[:])
		return
	case int:
		if kind.IsInteger() && v.AppendInt(int64(x)) {
			return
		}
		text = strconv.AppendInt(text, int64(x), 10)
	case int64:
		if kind.IsInteger() && v.AppendInt(x) {
			return
		}
		text = strconv.AppendInt(text, x, 10)
	case uint64:
		text = strconv.AppendUint(text, x, 10)
	case float64:
		if kind == column.Float64 {
			v.Append64(math.Float64bits(x))
			return
		}
		text = strconv.AppendFloat(text, x, 'g', -1, 64)
	case float32:
		if kind == column.Float64 {
			v.Append64(math.Float64bits(float64(x)))
			return
		}
		text = strconv.AppendFloat(text, float64(x), 'g', -1, 32)
	case bool:
		if text = strconv.AppendBool(text, x); kind.IsNumber() {
			text = append(text[:0], map[bool]byte{false: '0', true: '1'}[x])
		}
	case time.Time:
		if kind.IsDated() && v.AppendTime(x) {
			return
		}
		text = formatTime(text, x, described.Kind)
	case time.Duration:
		text = formatClock(text, x)
	default:
		w.appendOther(i, v, described, value)
		return
	}
	w.scratch = text
	w.Text(i, v, text)
}

func (w *Writer) appendString(i int, v *column.Vector, described column.Type, text []byte) {
	if described.Kind == column.UUID && v.Type.Kind == column.Binary {
		// The bytes of a UUID do not depend on how the source spelled it.
		if id := column.NewVector(described); id.AppendText(text) {
			text = id.Fixed(0)
		}
	}
	w.Text(i, v, text)
}

func (w *Writer) appendBytes(i int, v *column.Vector, described column.Kind, b []byte) {
	switch kind := v.Type.Kind; {
	case kind == column.UUID && len(b) == 16 && !described.IsString():
		v.AppendFixed(b)
	case kind != column.Binary && described == column.UUID && len(b) == 16:
		w.Text(i, v, fmt.Appendf(nil, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:]))
	case kind == column.Text && described == column.Binary:
		v.AppendBytes(fmt.Appendf(nil, "%x", b))
	default:
		w.Text(i, v, b)
	}
}

func formatTime(dst []byte, t time.Time, described column.Kind) []byte {
	layout := "2006-01-02T15:04:05.999999999"
	if described == column.Date && t.Equal(t.Truncate(24*time.Hour)) {
		layout = time.DateOnly
	} else if described.IsZoned() {
		layout += "Z"
	}
	return t.UTC().AppendFormat(dst, layout)
}

func formatClock(dst []byte, d time.Duration) []byte {
	if d < 0 {
		dst, d = append(dst, '-'), -d
	}
	return time.Time{}.Add(d).AppendFormat(fmt.Appendf(dst, "%02d", d/time.Hour), ":04:05.999999999")
}

// appendOther reduces a value to the types that appendValue knows.
func (w *Writer) appendOther(i int, v *column.Vector, described column.Type, value any) {
	r := reflect.ValueOf(value)
	marshaler, marshals := value.(encoding.TextMarshaler)
	switch kind := r.Kind(); {
	case kind == reflect.Pointer && r.IsNil():
		value = nil
	case kind == reflect.Pointer && (!marshals || r.Elem().Type().Implements(reflect.TypeFor[encoding.TextMarshaler]())):
		value = r.Elem().Interface()
	case marshals:
		text, err := marshaler.MarshalText()
		if err != nil {
			_ = w.bug("gave column %q a value with no text: %v", w.fields[i].Name, err)
		}
		value = string(text)
	case r.CanInt():
		value = r.Int()
	case r.CanUint():
		value = r.Uint()
	case r.CanFloat():
		value = r.Float()
	case kind == reflect.String:
		value = r.String()
	case kind == reflect.Bool:
		value = r.Bool()
	case kind == reflect.Slice && r.Type().Elem().Kind() == reflect.Uint8:
		value = r.Bytes()
	case kind == reflect.Slice && described.Kind == column.List:
		list := v
		if v.Elems == nil {
			list = column.NewVector(described)
		}
		for e := range r.Len() {
			w.appendValue(i, list.Elems, described.ElemType(), r.Index(e).Interface())
		}
		if list.EndList(); list == v {
			return
		}
		value = string(list.Format(nil, 0))
	default:
		_ = w.bug("gave column %q a value of type %T", w.fields[i].Name, value)
		value = nil
	}
	w.appendValue(i, v, described, value)
}

// Batch writes rows whose Arrow types are those of the source's schema. The caller
// still owns record, and releases it.
func (w *Writer) Batch(record arrow.RecordBatch) error {
	fields, err := column.FieldsOf(record.Schema())
	if err != nil || !slices.EqualFunc(fields, w.described.Columns, func(a, b Column) bool { return arrow.TypeEqual(a.Type.Arrow(), b.Type.Arrow()) }) {
		return w.bug("wrote a batch that does not match its schema: %s", record.Schema())
	}
	// A view cannot start inside a buffer, as a slice of a larger batch does.
	columns := slices.Clone(record.Columns())
	for c, values := range columns {
		if values.Data().Offset() != 0 {
			if columns[c], err = array.Concatenate([]arrow.Array{values}, memory.DefaultAllocator); err != nil {
				return err
			}
		}
	}
	view := column.NewBatch(w.described.Columns)
	if err := view.View(array.NewRecordBatch(record.Schema(), columns, record.NumRows())); err != nil {
		return w.bug("wrote a malformed batch: %v", err)
	}
	for row := range view.Rows() {
		for i, position := range w.positions {
			w.appendFrom(i, view[position], row)
		}
		if err := w.EndRows(); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) appendFrom(i int, from *column.Vector, row int) {
	switch v, kind := w.batch[i], from.Type.Kind; {
	case from.IsNull(row) || from.Type == v.Type && !kind.IsString():
		v.AppendFrom(from, row)
	case kind.IsBytes():
		w.appendBytes(i, v, kind, from.Bytes(row))
	case kind == column.UUID:
		w.appendBytes(i, v, kind, from.Fixed(row))
	case kind == column.Bool:
		w.Value(i, from.Bool(row))
	case kind == column.Float32:
		w.Value(i, column.Values[float32](from)[row])
	default:
		w.Text(i, v, from.Format(nil, row))
	}
}
