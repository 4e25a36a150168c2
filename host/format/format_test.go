package format_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

var formats = []string{format.Parquet, format.CSV}

func scan(name string, file []byte) (int64, format.Checksum, error) {
	return format.Scan(context.Background(), name, bytes.NewReader(file), int64(len(file)))
}

func checkFilesHold(t failer, name string, files [][]byte, data table) {
	t.Helper()
	var rows int64
	var sum format.Checksum
	for i, file := range files {
		n, part, err := scan(name, file)
		check(t, err)
		if n == 0 && len(files) > 1 {
			t.Fatalf("file %d has no rows", i)
		}
		rows += n
		sum.Add(part)
	}
	if want := sumOf(name, data); rows != int64(data.rows.Rows()) || sum != want {
		t.Fatalf("read %d rows with sum %s, want %d with %s", rows, sum, data.rows.Rows(), want)
	}
}

func TestFilesHoldTheRowsWhateverTheBatches(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := drawTable(t)
		o := drawOptions(t, data.rows.Rows())
		o.Format = rapid.SampledFrom([]string{format.Parquet, format.Parquet, format.CSV}).Draw(t, "format")
		if rapid.Bool().Draw(t, "rotate") {
			o.MaxFileBytes = int64(1 + data.rows.Size(0, data.rows.Rows())/rapid.IntRange(1, 20).Draw(t, "files"))
		}
		e := newEncoder(t, o, data)
		defer e.Close()
		files := encodeWith(t, e, data, math.MaxInt32)
		checkFilesHold(t, o.Format, files, data)

		// An abandoned file must leave no trace in the next.
		check(t, e.Begin(io.Discard))
		_, err := e.Write(data.rows, data.rows.Rows()/3, data.rows.Rows())
		check(t, err)
		again := encodeWith(t, e, data, rapid.IntRange(1, 5000).Draw(t, "batch rows"))
		if !slices.EqualFunc(files, again, bytes.Equal) {
			t.Fatal("the bytes depend on the batches, or on an earlier file")
		}
	})
}

func TestRotationComesCloseToTheLimit(t *testing.T) {
	data := benchTable("page_views", 60_000)
	for _, name := range formats {
		for _, limit := range []int64{50_000, 600_000} {
			files := encode(t, format.Options{Format: name, Codec: "zstd", MaxFileBytes: limit}, data)
			for i, file := range files {
				if size := int64(len(file)); size > limit || size < limit/2 && i < len(files)-1 {
					t.Errorf("%s file %d has %d bytes under a limit of %d", name, i, size, limit)
				}
			}
			checkFilesHold(t, name, files, data)
		}
	}
}

func TestLongValues(t *testing.T) {
	data := newTable(field("text", column.Text), field("_rivet_row_hash", column.Int64))
	for i, n := range []int{1, 3 << 20, 0, 256<<10 - 3, 1 << 20} {
		data.rows[0].AppendBytes(bytes.Repeat([]byte("a,\"\n"[:1+i%4]), n))
		data.rows[1].AppendInt(int64(i))
	}
	for _, name := range formats {
		checkFilesHold(t, name, encode(t, format.Options{Format: name, Codec: "zstd"}, data), data)
	}
}

func TestChecksumIgnoresOrderAndMetaColumns(t *testing.T) {
	build := func(ids ...int64) table {
		data := newTable(field("id", column.Int64), field("_rivet_exported_at", column.TimestampTZ), field("_rivet_row_hash", column.Int64))
		for _, id := range ids {
			data.rows[0].AppendInt(id)
			data.rows[1].Append64(rand.Uint64())
			data.rows[2].Append64(rand.Uint64())
		}
		return data
	}
	for _, name := range formats {
		source := build(3, 1, 2)
		source = table{source.fields[:1], source.rows[:1]}
		checkFilesHold(t, name, encode(t, format.Options{Format: name, Codec: "none"}, build(1, 2, 3)), source)
		if sumOf(name, build(1, 1, 3)) == sumOf(name, build(2, 2, 3)) {
			t.Errorf("%s: repeated rows cancel out", name)
		}
	}
}

func TestCSVText(t *testing.T) {
	data := newTable(field(`a"b`, column.Text), field("c,d", column.Binary), column.Field{Name: "e", Type: column.ListOf(column.Type{Kind: column.Text})})
	for _, text := range []string{"plain", "", "x,y", `say "hi"`, "cr\r", strings.Repeat("-", 40) + "\n"} {
		data.rows[0].AppendBytes([]byte(text))
		data.rows[1].AppendBytes([]byte(text[:min(len(text), 1)]))
		if text == "plain" {
			data.rows[2].Elems.AppendBytes([]byte("q"))
			data.rows[2].Elems.AppendNull()
		}
		data.rows[2].EndList()
	}
	for _, v := range data.rows {
		v.AppendNull()
	}
	want := `"a""b","c,d",e
plain,70,"[""q"",null]"
"","",[]
"x,y",78,[]
"say ""hi""",73,[]
"cr` + "\r" + `",63,[]
"----------------------------------------
",2d,[]
,,
`
	if got := encode(t, format.Options{Format: format.CSV}, data)[0]; string(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestCSVRowOfOneNullIsAnEmptyLine(t *testing.T) {
	data := newTable(field("a", column.Int32))
	data.rows[0].AppendNull()
	files := encode(t, format.Options{Format: format.CSV}, data)
	if string(files[0]) != "a\n\n" {
		t.Errorf("got %q", files[0])
	}
	checkFilesHold(t, format.CSV, files, data)
}

func TestBadOptions(t *testing.T) {
	for want, o := range map[string]format.Options{
		`no format "orc"`:      {Format: "orc"},
		`no compression "xz"`:  {Format: format.Parquet, Codec: "xz"},
		"zstd has no level 23": {Format: format.Parquet, Codec: "zstd", Level: new(23)},
		"lz4 has no levels":    {Format: format.Parquet, Codec: "lz4", Level: new(1)},
	} {
		if _, err := format.NewEncoder(o, []column.Field{field("a", column.Bool)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestValuesThatBreakTheirTypeAreRefused(t *testing.T) {
	null := newTable(column.Field{Name: "bad", Type: column.Type{Kind: column.Int64}, NotNull: true})
	null.rows[0].AppendNull()
	tables := []table{null}
	for _, precision := range []int32{9, 18, 20} {
		long := newTable(column.Field{Name: "bad", Type: column.DecimalOf(precision, 0)})
		long.rows[0].AppendFixed(bytes.Repeat([]byte{1}, 16))
		tables = append(tables, long)
	}
	for _, data := range tables {
		e := newEncoder(t, zstd, data)
		check(t, e.Begin(io.Discard))
		if _, err := e.Write(data.rows, 0, 1); err == nil || !strings.Contains(err.Error(), `"bad"`) {
			t.Errorf("%s: got %v", data.fields[0].Type, err)
		}
		e.Close()
	}
}

var errDisk = errors.New("disk failure")

type brokenDisk struct{}

func (brokenDisk) Write([]byte) (int, error)         { return 0, errDisk }
func (brokenDisk) ReadAt([]byte, int64) (int, error) { return 0, errDisk }

func TestDiskErrorsAndCancellationPassThrough(t *testing.T) {
	data := benchTable("orders", 30_000)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range formats {
		e := newEncoder(t, format.Options{Format: name, Codec: "zstd", RowGroupRows: 20_000}, data)
		check(t, e.Begin(brokenDisk{}))
		_, err := e.Write(data.rows, 0, data.rows.Rows())
		if err == nil {
			err = e.End()
		}
		if !errors.Is(err, errDisk) {
			t.Errorf("%s: writing gave %v", name, err)
		}
		files := encodeWith(t, e, data, 1000)
		e.Close()
		checkFilesHold(t, name, files, data)

		if _, _, err := format.Scan(t.Context(), name, brokenDisk{}, 100); !errors.Is(err, errDisk) || fail.ClassOf(err) == fail.Integrity {
			t.Errorf("%s: Scan gave %v", name, err)
		}
		if _, _, err := format.Scan(cancelled, name, bytes.NewReader(files[0]), int64(len(files[0]))); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: a cancelled Scan gave %v", name, err)
		}
	}
}
