// Package csv writes Rivet's CSV files and reads their records back.
package csv

import (
	"bytes"
	"io"

	"github.com/rivet-export/rivet/sdk/column"
)

const flushBytes = 256 << 10

// Writer writes one file after another.
type Writer struct {
	maxBytes int64
	header   []byte
	renderer Renderer

	out           io.Writer
	buffer        []byte
	flushed       int64
	hasRows, full bool
}

// NewWriter makes a writer whose files pass maxBytes only to hold one row. Zero is no limit.
func NewWriter(fields []column.Field, maxBytes int64) *Writer {
	w := &Writer{maxBytes: maxBytes}
	for _, f := range fields {
		w.header = append(appendField(w.header, []byte(f.Name)), ',')
	}
	w.header[len(w.header)-1] = '\n'
	return w
}

// Begin starts a file, dropping any that was not ended.
func (w *Writer) Begin(out io.Writer) error {
	w.out, w.buffer = out, append(w.buffer[:0], w.header...)
	w.flushed, w.hasRows, w.full = 0, false, false
	return nil
}

// Write takes rows from to to, or those of them that fit the file.
func (w *Writer) Write(b column.Batch, from, to int) (taken int, err error) {
	for ; from+taken < to && !w.full; taken++ {
		start := len(w.buffer)
		w.buffer = append(w.renderer.AppendRow(w.buffer, b, from+taken), '\n')
		size := w.flushed + int64(len(w.buffer))
		w.full = w.maxBytes > 0 && size >= w.maxBytes
		if w.full && size > w.maxBytes && w.hasRows {
			w.buffer = w.buffer[:start]
			break
		}
		w.hasRows = true
		if len(w.buffer) >= flushBytes {
			if err := w.flush(); err != nil {
				return taken, err
			}
		}
	}
	return taken, nil
}

// Full reports whether the file takes no more rows.
func (w *Writer) Full() bool { return w.full }

// End finishes the file.
func (w *Writer) End() error { return w.flush() }

// Close frees the writer's memory.
func (w *Writer) Close() { *w = Writer{} }

func (w *Writer) flush() error {
	n, err := w.out.Write(w.buffer)
	w.flushed, w.buffer = w.flushed+int64(n), w.buffer[:0]
	return err
}

// Renderer turns rows into records. Its zero value is ready.
type Renderer struct{ list []byte }

// AppendRow appends row i without a line end.
func (r *Renderer) AppendRow(dst []byte, b column.Batch, i int) []byte {
	for _, v := range b {
		switch {
		case v.IsNull(i):
		case v.Offsets == nil:
			dst = v.Format(dst, i)
		case v.Elems != nil:
			r.list = v.Format(r.list[:0], i)
			dst = appendField(dst, r.list)
		case v.Type.Kind == column.Binary && len(v.Bytes(i)) > 0:
			dst = v.Format(dst, i)
		default:
			dst = appendField(dst, v.Bytes(i))
		}
		dst = append(dst, ',')
	}
	return dst[:len(dst)-1]
}

func appendField(dst, text []byte) []byte {
	if !needsQuotes(text) {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for {
		end := bytes.IndexByte(text, '"') + 1
		if end == 0 {
			return append(append(dst, text...), '"')
		}
		dst, text = append(append(dst, text[:end]...), '"'), text[end:]
	}
}

var special = [256]bool{',': true, '"': true, '\r': true, '\n': true}

func needsQuotes(text []byte) bool {
	if len(text) > 32 { // four vectorized searches beat one loop
		return bytes.IndexByte(text, ',') >= 0 || bytes.IndexByte(text, '"') >= 0 ||
			bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0
	}
	for _, c := range text {
		if special[c] {
			return true
		}
	}
	return len(text) == 0
}
