package decode

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/plugins/postgres/internal/pgtype"
	"github.com/rivet-export/rivet/sdk/column"
)

func scalar(oid uint32) pgtype.Type { return new(pgtype.Catalog).Resolve(pgtype.Ref{OID: oid}) }

func decimal(precision, scale int32) pgtype.Type {
	return pgtype.Type{Type: column.DecimalOf(precision, scale), OID: pgtype.Numeric}
}

func list(elem pgtype.Type) pgtype.Type {
	return pgtype.Type{Type: column.ListOf(elem.Type), OID: elem.OID, Delimiter: ','}
}

func decoderOf(types ...pgtype.Type) (*Decoder, column.Batch) {
	var batch column.Batch
	for _, t := range types {
		batch = append(batch, column.NewVector(t.Type))
	}
	return New(types, batch, nullSink{}, false), batch
}

// wire encodes numbers and byte strings end to end.
func wire(values ...any) (b []byte) {
	for _, value := range values {
		var err error
		if b, err = binary.Append(b, binary.BigEndian, value); err != nil {
			panic(err)
		}
	}
	return b
}

func cell(values ...any) []byte { return wire(int32(len(wire(values...))), wire(values...)) }

func formatted(v *column.Vector) (values []string) {
	for i := range v.Len {
		if values = append(values, "NULL"); !v.IsNull(i) {
			values[i] = string(v.Format(nil, i))
		}
	}
	return values
}

// decodeCell decodes the cell that b starts with, by the fast path and by the slow one, which must agree.
func decodeCell(t *testing.T, typ pgtype.Type, b []byte) (value string, ok bool) {
	fast, fastBatch := decoderOf(typ)
	slow, slowBatch := decoderOf(typ)
	b = slices.Concat(b, make([]byte, 32))
	cells := []int{0}
	rest, ok := slow.fields[0].cell(b)
	if fast.fields[0].column(b, cells) != ok {
		t.Fatalf("%s: only one path takes %x", typ, b)
	}
	if !ok {
		return "", false
	}
	got, want := formatted(fastBatch[0]), formatted(slowBatch[0])
	if len(got) != 1 || !slices.Equal(got, want) || cells[0] != len(b)-len(rest) {
		t.Fatalf("%s: %x is %q by the fast path and %q by the slow one", typ, b, got, want)
	}
	return got[0], true
}

var orderTypes = []pgtype.Type{
	scalar(pgtype.Int8), scalar(pgtype.Int4), scalar(pgtype.Int4), scalar(pgtype.Int2), decimal(12, 2),
	scalar(pgtype.Float8), scalar(pgtype.Text), scalar(pgtype.Bool), scalar(pgtype.Date), scalar(pgtype.TimestampTZ),
}

func orderRow(i int) []byte {
	discount := wire(int32(-1))
	if i*i%7 < 2 {
		discount = cell(0.25)
	}
	return slices.Concat(cell(int64(i)), cell(int32(i)), cell(int32(i)), cell(int16(i)), cell([]int16{2, 0, 0, 2, int16(1 + i), 5000}),
		discount, cell([]byte("delivered"[i%5:])), cell(i%9 > 0), cell(int32(i)), cell(int64(i)))
}

func FuzzRow(f *testing.F) {
	f.Add(orderRow(1))
	f.Add(bytes.Repeat([]byte{0xFF}, 40))
	f.Add(cell(int64(math.MaxInt64)))
	f.Add(cell(int32(math.MinInt32)))
	f.Add(cell(make([]byte, 16)))
	f.Fuzz(func(t *testing.T, row []byte) {
		for _, typ := range append(slices.Clone(orderTypes), scalar(pgtype.UUID), scalar(pgtype.Time), scalar(pgtype.OID)) {
			decodeCell(t, typ, row)
		}
		d, batch := decoderOf(orderTypes...)
		if d.Rows(slices.Concat(row, row), []int{0, len(row)}, []int{len(row), 2 * len(row)}) != nil {
			return
		}
		for _, v := range batch {
			if values := formatted(v); len(values) != 2 || values[0] != values[1] {
				t.Fatalf("the same row twice gave %q", values)
			}
		}
	})
}

func TestARowMustEndWhereItsCellsDo(t *testing.T) {
	row := orderRow(1)
	for end := range len(row) + 2 {
		d, _ := decoderOf(orderTypes...)
		if err := d.Rows(slices.Concat(row, row), []int{0}, []int{end}); (err == nil) != (end == len(row)) {
			t.Errorf("a row of %d bytes that ends at %d: %v", len(row), end, err)
		}
	}
}

func FuzzNumeric(f *testing.F) {
	f.Add(wire([]int16{12, 5000}), int8(0), true, uint8(11), uint8(2))
	f.Add(wire([]int16{9999, 9999, 9999, 9999, 9999}), int8(2), false, uint8(19), uint8(8))
	f.Add(wire([]int16{1}), int8(18), false, uint8(75), uint8(4))
	f.Add(wire([]int16{15}), int8(-1), false, uint8(5), uint8(3))
	f.Fuzz(func(t *testing.T, raw []byte, weight int8, negative bool, p, s uint8) {
		precision := 1 + int32(p)%column.MaxPrecision
		typ := decimal(precision, int32(s)%(precision+1))
		decodeCell(t, typ, cell(raw))

		digits := make([]uint16, min(len(raw)/2, 40))
		text := "0."
		for i := range digits {
			digits[i] = binary.BigEndian.Uint16(raw[2*i:]) % numericBase
			text += fmt.Sprintf("%04d", digits[i])
		}
		exact, _ := new(big.Rat).SetString(fmt.Sprintf("%s0e%d", text, 4*(int(weight)+1)))
		sign := uint16(signPlus)
		if negative {
			sign, exact = signMinus, exact.Neg(exact)
		}
		places, _ := exact.FloatPrec()
		want := exact.FloatString(int(typ.Scale))
		if places > int(typ.Scale) || len(strings.TrimLeft(strings.Replace(want, ".", "", 1), "-0")) > int(precision) {
			want = "NULL"
		}
		if got, _ := decodeCell(t, typ, cell(uint16(len(digits)), int16(weight), sign, int16(0), digits)); got != want {
			t.Fatalf("%s: got %s, want %s", typ, got, want)
		}
	})
}

var isoInterval = regexp.MustCompile(`^P(?:(-?\d+)Y)?(?:(-?\d+)M)?(?:(-?\d+)D)?(?:T(?:(-?\d+)H)?(?:(-?\d+)M)?(?:(-?\d+(?:\.\d{6})?)S)?)?$`)

func FuzzInterval(f *testing.F) {
	f.Add(int32(14), int32(3), int64(14706500000))
	f.Add(int32(0), int32(0), int64(math.MinInt64))
	f.Add(int32(math.MaxInt32), int32(math.MaxInt32), int64(math.MaxInt64))
	f.Fuzz(func(t *testing.T, months, days int32, micros int64) {
		text, _ := decodeCell(t, scalar(pgtype.Interval), cell(micros, days, months))
		if infinite := months == days && (days == math.MaxInt32 && micros == math.MaxInt64 || days == math.MinInt32 && micros == math.MinInt64); infinite {
			if text != "NULL" {
				t.Fatalf("an infinity became %s", text)
			}
			return
		}
		parts := isoInterval.FindStringSubmatch(text)
		if parts == nil {
			t.Fatalf("%q is not ISO 8601", text)
		}
		part := func(i int, unit int64) int64 {
			if n, ok := new(big.Rat).SetString(parts[i]); ok {
				return n.Mul(n, big.NewRat(unit, 1)).Num().Int64()
			}
			return 0
		}
		if part(1, 12)+part(2, 1) != int64(months) || part(3, 1) != int64(days) || part(4, 3600e6)+part(5, 60e6)+part(6, 1e6) != micros {
			t.Fatalf("%d months, %d days and %d µs became %s", months, days, micros, text)
		}
	})
}

func FuzzArray(f *testing.F) {
	f.Add(wire([]int32{1, 1, pgtype.Int4, 2, 1, 4, 7, -1}))
	f.Add(wire([]int32{2, 0, pgtype.Int4, math.MaxInt32, 1, 0, 1}))
	f.Add([]byte(`[0:2]={a,"b\"\\",NULL}`))
	f.Add([]byte(`{{a},{b}}`))
	f.Fuzz(func(t *testing.T, b []byte) {
		const inet = 869
		for _, elem := range []pgtype.Type{scalar(pgtype.Int4), scalar(pgtype.Text), decimal(9, 2), scalar(inet)} {
			decodeCell(t, list(elem), cell(b))
		}
		quoted := `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(string(b)) + `"`
		got, _ := decodeCell(t, list(scalar(inet)), cell([]byte("{"+quoted+",NULL,"+quoted+"}")))
		want, _ := decodeCell(t, list(scalar(pgtype.Text)), cell([]int32{1, 1, pgtype.Text, 3, 1}, cell(b), int32(-1), cell(b)))
		if got != want || got == "" {
			t.Fatalf("text gave %s and binary %s", got, want)
		}
	})
}

func benchmarkRows(b *testing.B, types []pgtype.Type, row func(int) []byte) {
	const rows = 256
	var buf []byte
	var starts, ends []int
	for i := range rows {
		starts, buf = append(starts, len(buf)), append(buf, row(i)...)
		ends = append(ends, len(buf))
	}
	d, batch := decoderOf(types...)
	b.SetBytes(int64(len(buf)))
	b.ReportAllocs()
	for b.Loop() {
		if batch.Reset(); d.Rows(buf, starts, ends) != nil {
			b.Fatal("malformed")
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
}

func BenchmarkNarrowRows(b *testing.B) { benchmarkRows(b, orderTypes, orderRow) }

func BenchmarkRicherTypes(b *testing.B) {
	types := []pgtype.Type{decimal(38, 10), scalar(pgtype.Interval), list(scalar(pgtype.Text)), list(scalar(pgtype.JSONB))}
	benchmarkRows(b, types, func(i int) []byte {
		return slices.Concat(cell([]int16{5, 3, 0, 10, 1, 2, 3, 4, 5}), cell(int64(i)*1234567, int32(i), int32(i)),
			cell([]int32{1, 0, pgtype.Text, 2, 1}, cell([]byte("t1")), cell([]byte("t200"))), cell([]byte(`{1,"{\"a\": 1}"}`)))
	})
}
