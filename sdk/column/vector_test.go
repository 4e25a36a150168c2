package column_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/column"
)

func TestVectorsSurviveArrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := []column.Field{{Name: "a", Type: anyTypes.Draw(t, "type"), Native: "native", Fidelity: column.Exact}}
		schema := column.ArrowSchema(fields)
		if back, err := column.FieldsOf(schema); err != nil || !slices.Equal(back, fields) {
			t.Fatalf("the fields came back as %v: %v", back, err)
		}
		b, view := column.NewBatch(fields), column.NewBatch(fields)
		for range 2 { // the second time on used buffers
			b.Reset()
			appendSome(t, b[0], rapid.IntRange(0, 30).Draw(t, "rows"))
			want, record := cells(b[0]), b.Record(schema)
			if err := view.View(record); err != nil || !slices.Equal(cells(view[0]), want) || view[0].Nulls != b[0].Nulls {
				t.Fatalf("the view has %q, want %q: %v", cells(view[0]), want, err)
			}
			for i, text := range want {
				if record.Column(0).IsNull(i) != (text == "NULL") {
					t.Fatalf("Arrow disagrees on whether row %d is NULL", i)
				}
			}
		}
	})
}

func TestCopiedRowsKeepTheirValuesAndSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := []column.Field{{Type: anyTypes.Draw(t, "type")}}
		src, dst := column.NewBatch(fields), column.NewBatch(fields)
		appendSome(t, src[0], 20)
		rows := rapid.SliceOf(rapid.Int32Range(0, 19)).Draw(t, "rows")
		dst.AppendRows(src, rows)
		var want []string
		size := 0
		for _, row := range rows {
			want, size = append(want, cells(src[0])[row]), size+src.Size(int(row), int(row)+1)
		}
		if got := cells(dst[0]); !slices.Equal(got, want) || dst.Size(0, dst.Rows()) != size {
			t.Fatalf("copied %q of size %d, want %q of size %d", got, dst.Size(0, dst.Rows()), want, size)
		}
	})
}

func TestOverrideSpellings(t *testing.T) {
	for text, want := range map[string]column.Type{
		" Double Precision ": of(column.Float64), "NUMERIC( 18 , 2 )": column.DecimalOf(18, 2), "timestamptz_ns": of(column.TimestampTZNS),
	} {
		if got, err := column.ParseOverride(text); err != nil || got != want {
			t.Errorf("%q is %s: %v", text, got, err)
		}
	}
	for _, text := range []string{"", "decimal", "decimal(18)", "decimal(0,0)", "decimal(77,0)", "decimal(5,6)", "decimal(5,-1)", "list", "enum"} {
		if got, err := column.ParseOverride(text); err == nil {
			t.Errorf("%q was taken for %s", text, got)
		}
	}
}

// Whatever buffers a plugin sends, a view that is accepted can be read to its end.
func FuzzView(f *testing.F) {
	f.Add(uint8(2), uint8(1), []byte{1}, []byte{0, 0, 0, 0, 1, 0, 0, 0, 3, 0, 0, 0}, []byte("abc"))
	f.Add(uint8(2), uint8(0), []byte{}, []byte{0, 0, 0, 0, 9, 0, 0, 0, 3, 0, 0, 0}, []byte("abc"))
	f.Fuzz(func(t *testing.T, rows, nulls uint8, valid, second, third []byte) {
		for _, typ := range []column.Type{of(column.Bool), of(column.Int32), column.DecimalOf(40, 2), of(column.Text), column.ListOf(of(column.Int16))} {
			record := buildRecord(typ, int(rows), int(nulls), valid, second, third)
			view := column.Batch{column.NewVector(typ)}
			if record != nil && view.View(record) == nil && len(cells(view[0])) != int(rows) {
				t.Errorf("%s: the view has %d of %d rows", typ, view.Rows(), rows)
			}
		}
	})
}

// buildRecord is nil if Arrow itself rejects the buffers.
func buildRecord(t column.Type, rows, nulls int, valid, second, third []byte) arrow.RecordBatch {
	defer func() { _ = recover() }()
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid), memory.NewBufferBytes(second)}
	var children []arrow.ArrayData
	if t.Kind == column.List {
		children = append(children, array.NewData(t.ElemType().Arrow(), len(third), []*memory.Buffer{nil, memory.NewBufferBytes(third)}, nil, 0, 0))
	} else if t.Kind.IsBytes() {
		buffers = append(buffers, memory.NewBufferBytes(third))
	}
	values := array.MakeFromData(array.NewData(t.Arrow(), rows, buffers, children, nulls, 0))
	return array.NewRecordBatch(column.ArrowSchema([]column.Field{{Type: t}}), []arrow.Array{values}, int64(rows))
}
