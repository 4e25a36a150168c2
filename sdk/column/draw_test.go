package column_test

import (
	"encoding/json"
	"fmt"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/column"
)

func of(kind column.Kind) column.Type { return column.Type{Kind: kind} }

var decimalTypes = rapid.Custom(func(t *rapid.T) column.Type {
	precision := rapid.Int32Range(1, column.MaxPrecision).Draw(t, "precision")
	return column.DecimalOf(precision, rapid.Int32Range(0, precision).Draw(t, "scale"))
})

var scalarTypes = rapid.Custom(func(t *rapid.T) column.Type {
	if kind := column.Kind(rapid.IntRange(int(column.Bool), int(column.Interval)).Draw(t, "kind")); kind != column.Decimal {
		return of(kind)
	}
	return decimalTypes.Draw(t, "decimal")
})

var anyTypes = rapid.OneOf(scalarTypes, rapid.Map(scalarTypes, column.ListOf))

// appendDrawn appends a value that is not NULL.
func appendDrawn(t *rapid.T, v *column.Vector) {
	switch typ := v.Type; {
	case typ.Kind == column.List:
		appendSome(t, v.Elems, rapid.IntRange(0, 4).Draw(t, "elements"))
		v.EndList()
	case typ.Kind == column.Bool:
		v.AppendBool(rapid.Bool().Draw(t, "bool"))
	case typ.Kind == column.Decimal:
		digits := rapid.StringMatching(fmt.Sprintf(`-?[0-9]{1,%d}`, typ.Precision)).Draw(t, "digits")
		if !v.AppendText(fmt.Appendf(nil, "%se-%d", digits, typ.Scale)) {
			t.Fatal("the decimal was refused")
		}
	case typ.Kind == column.Time:
		v.Append64(rapid.Uint64Max(86_400_000_000-1).Draw(t, "time"))
	case typ.Kind.IsTimestamp():
		v.Append64(uint64(rapid.Int64Range(-9e18, 9e18).Draw(t, "timestamp")))
	case typ.Kind == column.JSON:
		document, _ := json.Marshal(rapid.String().Draw(t, "json"))
		v.AppendBytes(document)
	case typ.Kind.IsBytes():
		v.AppendBytes([]byte(rapid.String().Draw(t, "text")))
	default:
		v.AppendFixed(rapid.SliceOfN(rapid.Byte(), typ.Width(), typ.Width()).Draw(t, "bytes"))
	}
}

// appendSome appends n values and NULLs.
func appendSome(t *rapid.T, v *column.Vector, n int) {
	for range n {
		if rapid.IntRange(0, 3).Draw(t, "null") == 3 {
			v.AppendNull()
		} else {
			appendDrawn(t, v)
		}
	}
}

func cells(v *column.Vector) (texts []string) {
	for i := range v.Len {
		if v.IsNull(i) {
			texts = append(texts, "NULL")
		} else {
			texts = append(texts, string(v.Format([]byte("="), i)))
		}
	}
	return texts
}
