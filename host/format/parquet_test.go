package format_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	parquet "github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/sdk/column"
)

// checkWithArrow reads the file with arrow-go, which shares no Parquet code with the writer.
func checkWithArrow(t failer, encoded []byte, data table) {
	t.Helper()
	// arrow-go reads Parquet's JSON as binary, and then refuses that as storage for arrow.json.
	_ = arrow.UnregisterExtensionType("arrow.json")
	raw, err := file.NewParquetReader(bytes.NewReader(encoded))
	check(t, err)
	reader, err := pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{BatchSize: 5000}, memory.DefaultAllocator)
	check(t, err)
	records, err := reader.GetRecordReader(context.Background(), nil, nil)
	check(t, err)
	defer records.Release()
	fields, err := column.FieldsOf(records.Schema())
	check(t, err)
	for i, f := range data.fields {
		if f.Type.Kind == column.JSON || f.Type.Elem.IsString() { // it also drops the metadata of list elements
			fields[i].Type = f.Type
		}
	}
	if !slices.Equal(fields, data.fields) {
		t.Fatalf("read the fields %v, want %v", fields, data.fields)
	}
	at, got := 0, column.NewBatch(fields)
	for ; records.Next(); at += got.Rows() {
		check(t, got.View(records.RecordBatch()))
		for c, v := range got {
			for i := range v.Len {
				if got, want := cell(v, i), cell(data.rows[c], at+i); got != want {
					t.Fatalf("%s, row %d: read %q, want %q", v.Type, at+i, got, want)
				}
			}
		}
	}
	if check(t, records.Err()); at != data.rows.Rows() {
		t.Fatalf("read %d rows, want %d", at, data.rows.Rows())
	}
}

func cell(v *column.Vector, i int) string {
	if v.IsNull(i) {
		return "NULL"
	}
	return string(v.Format([]byte("="), i))
}

func TestAnotherLibraryReadsTheValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := drawTable(t)
		checkWithArrow(t, encode(t, drawOptions(t, data.rows.Rows()), data)[0], data)
	})
}

// So many columns get small pages and dictionaries, which overflow once the values turn.
func TestEveryTypeOutgrowsItsDictionary(t *testing.T) {
	data := everyType(12_000, shape{distinct: 7, turn: 7000, nullRate: 0.1})
	files := encode(t, zstd, data)
	checkWithArrow(t, files[0], data)
	checkFilesHold(t, format.Parquet, files, data)
}

func footerOf(t failer, encoded []byte) (footer parquet.FileMetaData) {
	t.Helper()
	end := len(encoded) - 8
	check(t, thrift.Unmarshal(&thrift.CompactProtocol{}, encoded[end-int(binary.LittleEndian.Uint32(encoded[end:])):end], &footer))
	return footer
}

func TestRowGroupSizes(t *testing.T) {
	data := newTable(field("id", column.Int64))
	for i := range int64(1<<20 + 5) {
		data.rows[0].AppendInt(i)
	}
	for _, c := range []struct{ rows, bytes, maxBytes, want int64 }{
		{want: 1 << 20},
		{rows: 100_001, want: 100_001},
		{rows: 2 << 20, want: 1<<20 + 5},
		{bytes: 800_000, want: 100_000},
		{bytes: 8, want: 1000},
		{maxBytes: 80_007, want: 10_000},
		{rows: 100_001, maxBytes: 8 * 8192, want: 8192},
		{bytes: 8, maxBytes: 4000, want: 500},
	} {
		o := zstd
		o.RowGroupRows, o.RowGroupBytes, o.MaxRowGroupBytes = c.rows, c.bytes, c.maxBytes
		left := int64(data.rows.Rows())
		for i, group := range footerOf(t, encode(t, o, data)[0]).RowGroups {
			if group.NumRows != min(c.want, left) {
				t.Fatalf("%+v: group %d has %d rows", c, i, group.NumRows)
			}
			left -= group.NumRows
		}
	}
}

func TestEncodingsSuitTheData(t *testing.T) {
	data := benchTable("orders", 20_000)
	chunks := footerOf(t, encode(t, zstd, data)[0]).RowGroups[0].Columns
	for name, want := range map[string]parquet.Encoding{
		"id": parquet.DeltaBinaryPacked, "updated_at": parquet.DeltaBinaryPacked, "paid": parquet.Plain,
		"status": parquet.RLEDictionary, "discount": parquet.RLEDictionary,
	} {
		if got := chunks[column.Index(data.fields, name)].MetaData.Encoding; got[1] != want {
			t.Errorf("%s has the encodings %v, want %v", name, got, want)
		}
	}
}

func TestStatistics(t *testing.T) {
	const none = "none"
	long := func(x uint64) string { return string(binary.LittleEndian.AppendUint64(nil, x)) }
	double := func(f float64) string { return long(math.Float64bits(f)) }
	of := func(kind column.Kind) column.Type { return column.Type{Kind: kind} }
	a63, top := strings.Repeat("a", 63), strings.Repeat("\U0010FFFF", 17)
	for _, c := range []struct {
		t               column.Type
		values          []string
		least, greatest string
	}{
		{of(column.Bool), []string{"true", "false"}, "\x00", "\x01"},
		{of(column.Bool), []string{"true"}, "\x01", "\x01"},
		{of(column.Int16), []string{"3", "-1"}, "\xff\xff\xff\xff", "\x03\x00\x00\x00"},
		{of(column.Int64), nil, none, none},
		{of(column.Uint64), []string{"18446744073709551615", "1"}, long(1), long(math.MaxUint64)},
		{of(column.Float64), []string{"0"}, long(1 << 63), double(0)},
		{of(column.Float64), []string{"-0", "-inf"}, double(math.Inf(-1)), double(0)},
		{of(column.Float64), []string{"1", "NaN", "2"}, none, none},
		{column.DecimalOf(19, 0), []string{"1", "-1", "-2"}, strings.Repeat("\xff", 8) + "\xfe", strings.Repeat("\x00", 8) + "\x01"},
		{of(column.Text), []string{"é", "", "z"}, "", "é"},
		{of(column.Text), []string{a63 + "b"}, a63 + "b", a63 + "b"},
		{of(column.Text), []string{a63 + "é"}, a63, a63[1:] + "b"},
		{of(column.Text), []string{"a" + top}, "a" + top[:60], "b"},
		{of(column.Text), []string{top}, none, none},
		{of(column.Binary), []string{a63 + "\xff\xff"}, a63 + "\xff", a63[1:] + "b"},
	} {
		// Once without a dictionary, and once with.
		for _, repeats := range []int{1, 100} {
			data := newTable(column.Field{Name: "a", Type: c.t})
			data.rows[0].AppendNull()
			for _, text := range slices.Repeat(c.values, repeats) {
				data.rows[0].AppendText([]byte(text))
			}
			s := footerOf(t, encode(t, zstd, data)[0]).RowGroups[0].Columns[0].MetaData.Statistics
			least, greatest := string(s.MinValue), string(s.MaxValue)
			if s.MinValue == nil && s.MaxValue == nil {
				least, greatest = none, none
			}
			if least != c.least || greatest != c.greatest || s.NullCount != 1 || (s.MinValue == nil) != (s.MaxValue == nil) {
				t.Errorf("%s %q: %q to %q with %d NULLs", c.t, c.values, least, greatest, s.NullCount)
			}
		}
	}
}

func TestStatisticsSpanEveryPage(t *testing.T) {
	data := everyType(12_000, shape{distinct: 7, turn: 7000, nullRate: 0.1})
	for c, chunk := range footerOf(t, encode(t, zstd, data)[0]).RowGroups[0].Columns {
		v, s := data.rows[c], chunk.MetaData.Statistics
		if v.Elems == nil && s.NullCount != int64(v.Nulls) {
			t.Errorf("%s: %d NULLs, want %d", v.Type, s.NullCount, v.Nulls)
		}
		for i := range v.Len {
			switch kind := v.Type.Kind; {
			case v.IsNull(i):
			case kind == column.Int64 && (v.Int(i) < int64(binary.LittleEndian.Uint64(s.MinValue)) || v.Int(i) > int64(binary.LittleEndian.Uint64(s.MaxValue))),
				kind == column.Text && (bytes.Compare(v.Bytes(i), s.MinValue) < 0 || bytes.Compare(v.Bytes(i), s.MaxValue) > 0):
				t.Fatalf("%s: %q is outside %q to %q", v.Type, cell(v, i), s.MinValue, s.MaxValue)
			}
		}
	}
}
