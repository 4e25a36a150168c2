package decode

import (
	"bytes"
	"encoding/binary"

	"github.com/rivet-export/rivet/sdk/column"
)

// A binary array is a count of dimensions, a flag and the elements' type, then a length and
// a lower bound for each dimension, then a cell for each element.
const (
	arrayHeader   = 12
	dimensionSize = 8
	maxDimensions = 6
)

func (f *field) binaryList(b []byte) bool {
	if len(b) < arrayHeader {
		return false
	}
	count := binary.BigEndian.Uint32(b)
	if b = b[arrayHeader:]; count > maxDimensions || len(b) < int(count)*dimensionSize {
		return false
	}
	dimensions, b := b[:count*dimensionSize], b[count*dimensionSize:]
	if count > 1 {
		f.unfit(f.elem.spellNested(dimensions, b))
		return true
	}
	if count == 1 {
		for range binary.BigEndian.Uint32(dimensions) {
			var ok bool
			if b, ok = f.elem.cell(b); !ok {
				return false
			}
		}
	}
	f.vector.EndList()
	return len(b) == 0
}

// spellNested shows the start of an array of several dimensions, for an error message.
func (f *field) spellNested(dimensions, cells []byte) string {
	const enough = 100
	elem := &field{form: f.form, vector: column.NewVector(f.vector.Type), sink: nullSink{}}
	var text []byte
	var spell func(dimensions []byte) bool
	spell = func(dimensions []byte) (more bool) {
		if len(dimensions) == 0 {
			if cells, more = elem.cell(cells); !more {
				return false
			}
			if last := elem.vector.Len - 1; elem.vector.IsNull(last) {
				text = append(text, "NULL"...)
			} else {
				text = elem.vector.Format(text, last)
			}
			return true
		}
		text = append(text, '{')
		for i := range binary.BigEndian.Uint32(dimensions) {
			if i > 0 {
				text = append(text, ',')
			}
			if len(text) > enough || !spell(dimensions[dimensionSize:]) {
				return false
			}
		}
		text = append(text, '}')
		return true
	}
	spell(dimensions)
	return string(text)
}

// nullSink turns what does not fit into NULL.
type nullSink struct{}

func (nullSink) Unfit(_ int, v *column.Vector, _ []byte) { v.AppendNull() }

func (nullSink) Text(_ int, v *column.Vector, text []byte) {
	if !v.AppendText(text) {
		v.AppendNull()
	}
}

// textList parses an array as the server prints it: {a,"b \"c\"",NULL}, after its bounds
// if they do not start at 1.
func (f *field) textList(text []byte) bool {
	b := text
	if len(b) > 0 && b[0] == '[' {
		_, b, _ = bytes.Cut(b, []byte("="))
	}
	if len(b) < 2 || b[0] != '{' || b[len(b)-1] != '}' {
		return false
	}
	if b = b[1 : len(b)-1]; len(b) > 0 && b[0] == '{' {
		f.sink.Unfit(f.index, f.vector, text)
		return true
	}
	for more := len(b) > 0; more; {
		var ok bool
		if b, ok = f.textElem(b); !ok {
			return false
		}
		if more = len(b) > 0; more {
			if b[0] != f.delimiter {
				return false
			}
			b = b[1:]
		}
	}
	f.vector.EndList()
	return true
}

// textElem appends the element that b starts with.
func (f *field) textElem(b []byte) (rest []byte, ok bool) {
	if len(b) == 0 || b[0] != '"' {
		end := bytes.IndexByte(b, f.delimiter)
		if end < 0 {
			end = len(b)
		}
		if string(b[:end]) == "NULL" {
			f.elem.vector.AppendNull()
			return b[end:], true
		}
		return b[end:], end > 0 && f.elem.value(b[:end])
	}
	f.scratch = f.scratch[:0]
	start := 1
	for i := start; i < len(b); i++ {
		switch b[i] {
		case '\\':
			f.scratch = append(f.scratch, b[start:i]...)
			i++
			start = i
		case '"':
			f.scratch = append(f.scratch, b[start:i]...)
			return b[i+1:], f.elem.value(f.scratch)
		}
	}
	return nil, false
}
