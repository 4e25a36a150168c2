package partition

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/config"
	"github.com/rivet-export/rivet/sdk/column"
)

func render(b column.Batch, row int) (text string) {
	for _, v := range b {
		if text += "|"; !v.IsNull(row) {
			text += fmt.Sprintf("%q", v.Format(nil, row))
		}
	}
	return text
}

func TestRowsComeBackByBucketInOrder(t *testing.T) {
	dir := t.TempDir()
	fields := []column.Field{
		{Type: column.Type{Kind: column.Timestamp}}, {Type: column.Type{Kind: column.Bool}}, {Type: column.ListOf(column.Type{Kind: column.Text})},
	}
	rapid.Check(t, func(t *rapid.T) {
		granularity := rapid.SampledFrom([]config.Granularity{config.Day, config.Month, config.Year}).Draw(t, "granularity")
		spool := NewSpool(dir, fields, granularity)
		defer spool.Close()
		want, got := map[string][]string{}, map[string][]string{}
		for range rapid.IntRange(0, 4).Draw(t, "batches") {
			b := column.NewBatch(fields)
			for row := range rapid.IntRange(1, 30).Draw(t, "rows") {
				bucket := NullBucket
				if micros := rapid.Ptr(rapid.Int64Range(-4e13, 4e13), true).Draw(t, "at"); micros == nil {
					b[0].AppendNull()
				} else {
					b[0].Append64(uint64(*micros))
					bucket = time.UnixMicro(*micros).UTC().Format(layouts[granularity])
				}
				b[1].AppendBool(rapid.Bool().Draw(t, "flag"))
				for _, text := range rapid.SliceOfN(rapid.Ptr(rapid.String(), true), 0, 3).Draw(t, "list") {
					if text == nil {
						b[2].Elems.AppendNull()
					} else {
						b[2].Elems.AppendBytes([]byte(*text))
					}
				}
				b[2].EndList()
				want[bucket] = append(want[bucket], render(b, row))
			}
			if err := spool.Add(b, b[0]); err != nil {
				t.Fatal(err)
			}
		}
		for _, bucket := range spool.Buckets() {
			err := spool.Read(bucket, func(b column.Batch) error {
				for row := range b.Rows() {
					got[bucket] = append(got[bucket], render(b, row))
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestAColumnNameStaysOneDirectory(t *testing.T) {
	if got := Directory("../a=b%", "2024"); got != "..%2Fa%3Db%25=2024" {
		t.Error(got)
	}
}
