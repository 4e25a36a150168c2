package format_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/sdk/column"
)

type table struct {
	fields []column.Field
	rows   column.Batch
}

func newTable(fields ...column.Field) table { return table{fields, column.NewBatch(fields)} }

func field(name string, kind column.Kind) column.Field {
	return column.Field{Name: name, Type: column.Type{Kind: kind}}
}

func allTypes() (types []column.Type) {
	for kind := column.Bool; kind < column.List; kind++ {
		if kind != column.Decimal {
			types = append(types, column.Type{Kind: kind})
		}
	}
	for _, precision := range []int32{1, 9, 10, 18, 19, 38, 39, 76} {
		types = append(types, column.DecimalOf(precision, precision/3))
	}
	for _, t := range types {
		types = append(types, column.ListOf(t))
	}
	return types
}

// shape is how a column's values are spread, which decides their encoding.
type shape struct {
	// distinct is how many values there are to pick from; with 0 they count up.
	distinct uint64
	// From row turn on, every value is new.
	turn     int
	nullRate float64
}

var (
	edges  = []uint64{0, 1, math.MaxUint64, 1 << 63, 1<<63 - 1, 1 << 31, 1<<31 - 1, 0x7FF << 52, 0xFFF << 52}
	pieces = []string{"", "a", ",", `"`, "\n", "\r", "é", "\U0010FFFF", "\uD7FF", "\x00", strings.Repeat("long ", 14)}
)

// appendValue appends the value that x stands for.
func appendValue(v *column.Vector, x uint64) {
	switch t := v.Type; {
	case t.Kind == column.Bool:
		v.AppendBool(x&1 == 1)
	case t.Kind == column.Time:
		v.Append64(x % 86_400_000_000)
	case t.Kind == column.Decimal:
		digits := fmt.Sprint(x >> 1)
		digits = strings.Repeat(digits, 1+int(x>>62))
		v.AppendText(fmt.Appendf(nil, "%c%se-%d", "+-"[x&1], digits[max(len(digits)-int(t.Precision), 0):], t.Scale))
	case t.Kind == column.JSON:
		v.AppendBytes(fmt.Appendf(nil, `{"x": %d}`, x))
	case t.Kind.IsBytes():
		for ; x > 0; x /= 50 {
			v.Data = append(v.Data, pieces[x%uint64(len(pieces))]...)
		}
		v.EndBytes()
	default:
		v.AppendFixed(bytes.Repeat(binary.LittleEndian.AppendUint64(nil, x), 2)[:t.Width()])
	}
}

// fill appends n values. Its NULLs hide values, as Arrow allows.
func fill(v *column.Vector, n int, s shape, random *rand.Rand) {
	for range n {
		i := v.Len
		switch {
		case v.Elems != nil:
			fill(v.Elems, random.IntN(4), s, random)
			v.EndList()
		case i >= s.turn && random.IntN(8) == 0:
			appendValue(v, edges[random.IntN(len(edges))])
		case i >= s.turn:
			appendValue(v, random.Uint64()>>random.IntN(3))
		case s.distinct == 0:
			appendValue(v, uint64(i))
		default:
			appendValue(v, random.Uint64N(s.distinct))
		}
		if random.Float64() < s.nullRate {
			for len(v.Valid) <= i>>3 {
				v.Valid = append(v.Valid, 0xFF)
			}
			v.Valid[i>>3] &^= 1 << (i & 7)
			v.Nulls++
		}
	}
}

func drawTable(t *rapid.T) table {
	n := rapid.OneOf(rapid.IntRange(0, 40), rapid.IntRange(0, 400), rapid.SampledFrom([]int{1, 9, 3000, 8192, 20_000})).Draw(t, "rows")
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	types := allTypes()
	var data table
	for i := range rapid.IntRange(1, 5).Draw(t, "columns") {
		f := column.Field{Name: fmt.Sprintf("c%d", i), Type: types[random.IntN(len(types))]}
		s := shape{
			distinct: rapid.SampledFrom([]uint64{5, 0, 1, 300, 1 << 20, 1 << 45, 1 << 61}).Draw(t, "distinct"),
			turn:     rapid.SampledFrom([]int{math.MaxInt, 0, n / 2}).Draw(t, "turn"),
			nullRate: rapid.SampledFrom([]float64{0, 0.3, 0.001, 1}).Draw(t, "nulls"),
		}
		f.NotNull = s.nullRate == 0 && rapid.Bool().Draw(t, "not null")
		v := column.NewVector(f.Type)
		fill(v, n, s, random)
		data.fields, data.rows = append(data.fields, f), append(data.rows, v)
	}
	return data
}

// everyType has a column of each type.
func everyType(n int, s shape) table {
	var data table
	for _, t := range allTypes() {
		v := column.NewVector(t)
		fill(v, n, s, rand.New(rand.NewPCG(1, 2)))
		data.fields, data.rows = append(data.fields, column.Field{Name: t.String(), Type: t, Native: "native"}), append(data.rows, v)
	}
	return data
}

func drawOptions(t *rapid.T, rows int) format.Options {
	o := format.Options{Format: format.Parquet, Codec: rapid.SampledFrom([]string{"zstd", "none", "snappy", "gzip", "lz4"}).Draw(t, "codec")}
	sometimes := func(name string, least, most int) int64 {
		if rapid.IntRange(0, 3).Draw(t, "set "+name) < 3 {
			return 0
		}
		return int64(rapid.IntRange(least, most).Draw(t, name))
	}
	o.RowGroupRows = sometimes("group rows", 1+rows/20, 1+rows)
	o.RowGroupBytes = sometimes("group bytes", 1, 100_000)
	o.MaxRowGroupBytes = sometimes("max group bytes", 1+5*rows, 1+100*rows)
	return o
}

type failer interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newEncoder(t failer, o format.Options, data table) format.Encoder {
	t.Helper()
	e, err := format.NewEncoder(o, data.fields)
	check(t, err)
	return e
}

// encodeWith writes data as one file or more, in batches of at most batchRows.
func encodeWith(t failer, e format.Encoder, data table, batchRows int) (files [][]byte) {
	t.Helper()
	for at, n := 0, data.rows.Rows(); at < n || files == nil; {
		var file bytes.Buffer
		check(t, e.Begin(&file))
		for at < n && !e.Full() {
			end := min(at+batchRows, n)
			taken, err := e.Write(data.rows, at, end)
			check(t, err)
			if at += taken; at < end && !e.Full() {
				t.Fatal("Write left rows, but the file is not full")
			}
		}
		check(t, e.End())
		files = append(files, file.Bytes())
	}
	return files
}

func encode(t failer, o format.Options, data table) [][]byte {
	t.Helper()
	e := newEncoder(t, o, data)
	defer e.Close()
	return encodeWith(t, e, data, 1<<30)
}

func sumOf(name string, data table) format.Checksum {
	s := format.NewSummer(name, data.fields)
	s.Add(data.rows, 0, data.rows.Rows())
	return s.Sum()
}

var zstd = format.Options{Format: format.Parquet, Codec: "zstd"}
