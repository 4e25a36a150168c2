package format_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/rivet-export/rivet/host/format"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

func smallTable() table {
	data := newTable(field("id", column.Int64), field("text", column.Text), field("flag", column.Bool),
		column.Field{Name: "list", Type: column.ListOf(column.DecimalOf(20, 2))})
	for i, v := range data.rows {
		fill(v, 40, shape{distinct: uint64(4 * i), turn: math.MaxInt, nullRate: 0.1}, rand.New(rand.NewPCG(1, 2)))
	}
	return data
}

// Bytes that no value depends on, such as statistics, are the fingerprint's to guard.
func TestDamagedParquetNeverGivesOtherValues(t *testing.T) {
	data := smallTable()
	file, want := encode(t, zstd, data)[0], sumOf(format.Parquet, data)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for at := range file {
		for _, flip := range []byte{0x01, 0x80, 0xFF} {
			damaged := bytes.Clone(file)
			damaged[at] ^= flip
			rows, sum, err := scan(format.Parquet, damaged)
			if fail.ClassOf(err) != fail.Integrity && (err != nil || rows != 40 || sum != want) {
				t.Fatalf("byte %d ^ %#x: %d rows, %s, %v", at, flip, rows, sum, err)
			}
		}
		if _, _, err := scan(format.Parquet, file[:at]); fail.ClassOf(err) != fail.Integrity {
			t.Fatalf("cut at %d: %v", at, err)
		}
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / uint64(3*len(file)); each > 100<<10 {
		t.Errorf("scanning a damaged file of %d bytes allocates %d on average", len(file), each)
	}
}

func TestDamagedCSV(t *testing.T) {
	for _, file := range []string{"", "a,b", "a,b\n1,2", "a,b\n1\n", "a,b\n1,2,3\n", "a,b\n1,\"2\n3,4\n"} {
		if _, _, err := scan(format.CSV, []byte(file)); fail.ClassOf(err) != fail.Integrity {
			t.Errorf("%q: %v", file, err)
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, codec := range []string{"none", "zstd", "snappy", "gzip", "lz4"} {
		f.Add(encode(f, format.Options{Format: format.Parquet, Codec: codec, RowGroupRows: 30}, smallTable())[0])
	}
	f.Add(encode(f, format.Options{Format: format.CSV}, smallTable())[0])
	f.Fuzz(func(t *testing.T, file []byte) {
		for _, name := range formats {
			if _, _, err := scan(name, file); err != nil && fail.ClassOf(err) != fail.Integrity {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}
