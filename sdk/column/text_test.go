package column_test

import (
	"bytes"
	"encoding/json"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/column"
)

// refused stands for a text that the type cannot take.
const refused = "refused"

func parsed(t column.Type, text string, parse func(*column.Vector, []byte) bool) string {
	v := column.NewVector(t)
	switch ok := parse(v, []byte(text)); {
	case ok && v.Len == 1:
		return string(v.Format(nil, 0))
	case !ok && v.Len == 0 && len(v.Data) == 0:
		return refused
	}
	return "a result that contradicts the vector"
}

func TestParse(t *testing.T) {
	money := column.DecimalOf(4, 2)
	for _, c := range []struct {
		t                    column.Type
		text, exact, nearest string
	}{
		{of(column.Bool), "t", "true", "true"},
		{of(column.Bool), "2", refused, "true"},
		{of(column.Int16), "-32768", "-32768", "-32768"},
		{of(column.Int16), "32768", refused, "32767"},
		{of(column.Int32), "1.5", refused, "2"},
		{of(column.Int32), "1.50e1", "15", "15"},
		{of(column.Int32), "", refused, refused},
		{of(column.Int64), "1e2000000000", refused, "9223372036854775807"},
		{of(column.Uint64), "18446744073709551615", "18446744073709551615", "18446744073709551615"},
		{of(column.Uint64), "-1", refused, "0"},
		{of(column.Float32), "1e39", refused, "340282350000000000000000000000000000000"},
		{of(column.Float64), "1e-999", refused, "0"},
		{of(column.Float64), "-Infinity", "-inf", "-inf"},
		{of(column.Float64), "0x1p2", refused, refused},
		{money, "-.5", "-0.50", "-0.50"},
		{money, "-0.005", refused, "-0.01"},
		{money, "99.995", refused, "99.99"},
		{money, "-Infinity", refused, "-99.99"},
		{money, "NaN", refused, refused},
		{of(column.Date), "0001-12-31 BC", "0000-12-31", "0000-12-31"},
		{of(column.Date), "2023-02-29", refused, refused},
		{of(column.Date), "1969-12-31 12:00", refused, "1969-12-31"},
		{of(column.Date), "0000-00-00", refused, "0001-01-01"},
		{of(column.Time), "24:00:00", refused, "23:59:59.999999"},
		{of(column.Time), "-01:00", refused, "00:00:00.000000"},
		{of(column.TimestampTZ), "2024-01-01 01:00:00.5+05:30", "2023-12-31T19:30:00.500000Z", "2023-12-31T19:30:00.500000Z"},
		{of(column.TimestampTZ), "2024-01-01T00:00-03", "2024-01-01T03:00:00.000000Z", "2024-01-01T03:00:00.000000Z"},
		{of(column.Timestamp), "infinity", refused, "9999-12-31T23:59:59.999999"},
		{of(column.TimestampNS), "2263-01-01", refused, "2262-04-11T23:47:16.854775807"},
		{of(column.Text), "a\xff", refused, "a\uFFFD"},
		{of(column.JSON), "{", refused, refused},
		{of(column.UUID), "00112233-4455-6677-8899-aabbccddee--", refused, refused},
	} {
		exact, nearest := parsed(c.t, c.text, (*column.Vector).AppendText), parsed(c.t, c.text, (*column.Vector).AppendNearest)
		if exact != c.exact || nearest != c.nearest {
			t.Errorf("%q as %s is %s, or at the nearest %s; want %s and %s", c.text, c.t, exact, nearest, c.exact, c.nearest)
		}
	}
}

func TestFormattedValuesParseBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := scalarTypes.Filter(func(t column.Type) bool { return t.Kind != column.Binary }).Draw(t, "type")
		v, back := column.NewVector(typ), column.NewVector(typ)
		appendDrawn(t, v)
		text := v.Format(nil, 0)
		if !back.AppendText(text) || !bytes.Equal(back.Data, v.Data) && string(text) != "NaN" {
			t.Fatalf("%x is written %q and read back as %x", v.Data, text, back.Data)
		}
	})
}

func TestDecimalsAgreeWithBigRat(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := decimalTypes.Draw(t, "type")
		text := rapid.StringMatching(`[+-]?[0-9]{1,40}(\.[0-9]{0,25})?(e-?[0-9]{1,2})?`).Draw(t, "text")
		value, _ := new(big.Rat).SetString(text)
		nearest := value.FloatString(int(typ.Scale))
		rounded, _ := new(big.Rat).SetString(nearest)
		if rounded.Sign() == 0 {
			nearest = strings.TrimPrefix(nearest, "-")
		}
		exact := nearest
		whole, _, _ := strings.Cut(nearest, ".")
		fits := len(strings.TrimLeft(whole, "-0")) <= int(typ.Precision-typ.Scale)
		if !fits || rounded.Cmp(value) != 0 {
			exact = refused
		}
		if got := parsed(typ, text, (*column.Vector).AppendText); got != exact {
			t.Fatalf("got %s, want %s", got, exact)
		}
		if got := parsed(typ, text, (*column.Vector).AppendNearest); fits && got != nearest {
			t.Fatalf("the nearest is %s, want %s", got, nearest)
		}
	})
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		micros, nanos := column.NewVector(of(column.Timestamp)), column.NewVector(of(column.TimestampTZNS))
		micros.Append64(uint64(rapid.Int64Range(-62e15, 253e15).Draw(t, "micros")))
		nanos.Append64(rapid.Uint64().Draw(t, "nanos"))
		for v, want := range map[*column.Vector]string{
			micros: time.UnixMicro(micros.Int(0)).UTC().Format("2006-01-02T15:04:05.000000"),
			nanos:  time.Unix(0, nanos.Int(0)).UTC().Format("2006-01-02T15:04:05.000000000Z"),
		} {
			if got := string(v.Format(nil, 0)); got != want || time.Unix(v.Day(0)*86400, 0).UTC().Format(time.DateOnly) != want[:10] {
				t.Fatalf("got %s on day %d, want %s", got, v.Day(0), want)
			}
		}
	})
}

func TestListsAreJSON(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := column.NewVector(column.ListOf(scalarTypes.Draw(t, "type")))
		appendDrawn(t, v)
		var elements []any
		decoder := json.NewDecoder(bytes.NewReader(v.Format(nil, 0)))
		decoder.UseNumber()
		if err := decoder.Decode(&elements); err != nil || len(elements) != v.Elems.Len {
			t.Fatalf("%s: %v", v.Format(nil, 0), err)
		}
		for i, element := range elements {
			text, isString := element.(string)
			if (element == nil) != v.Elems.IsNull(i) || isString && text != string(v.Elems.Format(nil, i)) {
				t.Fatalf("element %d of %s is wrong", i, v.Format(nil, 0))
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-1.50e3", "infinity", "true", "0044-03-15 12:00:00.5+01 BC", "23:59:59.9999999", "00112233-4455-6677-8899-aabbccddeeff"} {
		f.Add(seed)
	}
	types := []column.Type{column.DecimalOf(5, 2), column.DecimalOf(38, 38), column.DecimalOf(76, 10)}
	for kind := column.Bool; kind < column.List; kind++ {
		if kind != column.Decimal && kind != column.Binary {
			types = append(types, of(kind))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range types {
			exact, nearest := parsed(typ, text, (*column.Vector).AppendText), parsed(typ, text, (*column.Vector).AppendNearest)
			if exact != refused && exact != nearest || nearest != refused && parsed(typ, nearest, (*column.Vector).AppendText) != nearest {
				t.Errorf("%q as %s is %q, or at the nearest %q", text, typ, exact, nearest)
			}
		}
	})
}
