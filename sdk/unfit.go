package sdk

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

type unfitValue struct {
	field, row int
	shown      string
	// These choose the override that mends it.
	validUTF8, dated bool
}

// Text appends the value that text spells to v, which is the vector of field i or its
// Elems. If the type cannot hold that value, it calls Unfit.
func (w *Writer) Text(i int, v *column.Vector, text []byte) {
	if !v.AppendText(text) {
		w.Unfit(i, v, text)
	}
}

// Unfit stands in for appending a value that v cannot hold. As the user chose, it
// appends NULL or the nearest value, or makes EndRows fail. v is as in Text.
func (w *Writer) Unfit(i int, v *column.Vector, text []byte) {
	w.end.Unfit[w.fields[i].Name]++
	switch policy := w.request.GetOnUnfit(); {
	case policy == pluginv1.Unfit_UNFIT_CLAMP && v.AppendNearest(text):
		return
	case policy == pluginv1.Unfit_UNFIT_UNSPECIFIED && w.firstUnfit == nil:
		_, dated := column.ParseTime(text)
		w.firstUnfit = &unfitValue{dated: dated, field: i, row: w.batch[i].Len, shown: show(text), validUTF8: utf8.Valid(text)}
	}
	v.AppendNull()
}

func show(text []byte) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}

func (w *Writer) unfitError() error {
	unfit := w.firstUnfit
	field, override := w.fields[unfit.field], column.Text
	if !unfit.validUTF8 {
		override = column.Binary
	} else if kind := field.Type.Kind; kind.IsNanos() && unfit.dated {
		override = map[bool]column.Kind{false: column.Timestamp, true: column.TimestampTZ}[kind.IsZoned()]
	}
	return fail.Refused.Errorf("column %q of %s has the value %s, which does not fit %s", field.Name, w.nameRow(unfit.row), unfit.shown, field.Type).
		WithCode("RIVET_SOURCE_VALUE_UNREPRESENTABLE").
		WithRemedy("add `columns: {%q: %s}` to the export to keep it, or `on_unrepresentable: null` (or clamp)", field.Name, override)
}

// nameRow names a row of the batch by a key that is exported, or else by its position and first column.
func (w *Writer) nameRow(row int) string {
	term := func(i int) string {
		if w.batch[i].IsNull(row) {
			return ""
		}
		return w.fields[i].Name + " = " + show(w.batch[i].Format(nil, row))
	}
	for _, key := range w.described.Keys {
		var terms []string
		for _, name := range key {
			if i := column.Index(w.fields, name); i >= 0 && term(i) != "" {
				terms = append(terms, term(i))
			}
		}
		if len(terms) == len(key) {
			return "the row with " + strings.Join(terms, ", ")
		}
	}
	name := fmt.Sprintf("row %d of the read", w.end.Rows+int64(row)+1)
	if first := term(0); first != "" {
		name += " (" + first + ")"
	}
	return name
}
