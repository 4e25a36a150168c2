package plan_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/plan"
	"github.com/rivet-export/rivet/host/plan/plantest"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

func spelled[T any](g *rapid.Generator[T]) *rapid.Generator[string] {
	return rapid.Map(g, func(v T) string { return fmt.Sprint(v) })
}

func instants(layout string, unit time.Duration) *rapid.Generator[string] {
	return rapid.OneOf(rapid.SampledFrom([]string{"-infinity", "infinity"}), rapid.Map(rapid.Int64Range(-1e15, 1e16), func(micros int64) string {
		return time.UnixMicro(micros).UTC().Truncate(unit).Format(layout)
	}))
}

var keyTypes = []struct {
	column.Type
	values *rapid.Generator[string]
}{
	{column.Type{Kind: column.Int16}, spelled(rapid.Int16())},
	{column.Type{Kind: column.Int64}, spelled(rapid.Int64())},
	{column.Type{Kind: column.Int64}, spelled(rapid.Int64Range(-20, 20))},
	{column.Type{Kind: column.Uint64}, spelled(rapid.Uint64())},
	{column.Type{Kind: column.Float64}, spelled(rapid.Float64())},
	{column.DecimalOf(5, 2), rapid.StringMatching(`-?[1-9]{1,3}\.[0-9]{2}`)},
	{column.Type{Kind: column.Date}, instants(time.DateOnly, 24*time.Hour)},
	{column.Type{Kind: column.TimestampTZ}, instants(time.RFC3339Nano, time.Microsecond)},
	{column.Type{Kind: column.Text}, rapid.StringMatching(`[aAbB]{0,2}`)},
}

func drawRows(t *rapid.T, values *rapid.Generator[string], width int, firstID int) (rows []plantest.Row) {
	for i := range rapid.IntRange(0, 40).Draw(t, "rows") {
		row := plantest.Row{ID: int64(firstID + i), Key: rapid.SliceOfN(values, width, width).Draw(t, "key")}
		if width == 1 && rapid.IntRange(0, 7).Draw(t, "null") == 0 {
			row.Key = nil
		}
		rows = append(rows, row)
	}
	return rows
}

func TestChunksCoverEachRowOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		kind := rapid.SampledFrom(keyTypes).Draw(t, "type")
		width := rapid.SampledFrom([]int{1, 1, 1, 2}).Draw(t, "width")
		table := &plantest.Table{Type: kind.Type, Rows: drawRows(t, kind.values, width, 0)}
		c := plan.Chunking{Size: rapid.OneOf(rapid.Int64Range(1, 9), rapid.Int64Min(1)).Draw(t, "size"), Nullable: true}
		if width == 1 {
			c.Type = kind.Type
		}
		switch rapid.IntRange(0, 3).Draw(t, "strategy") {
		case 0:
			c.Count = rapid.IntRange(1, 50).Draw(t, "count")
		case 1:
			c.ByRows = true
		case 2:
			if c.Type.Kind.IsDated() {
				c.Days = rapid.IntRange(1, 400).Draw(t, "days")
			}
		}
		// The estimate may be anything.
		q := model.Query{Schema: model.Schema{Rows: rapid.Int64Range(0, 100).Draw(t, "estimate")}}
		ranges, err := plan.Chunks(t.Context(), table, q, c, nil)
		if err != nil {
			t.Fatal(err)
		}
		if most := max(len(table.Rows), c.Count, 400) + 2; len(ranges) > most {
			t.Fatalf("%d chunks for %d rows", len(ranges), len(table.Rows))
		}

		// Rows that come later are in a planned chunk or in the tail, unless they are below the first key.
		if highest := plan.Highest(ranges); highest != nil {
			later := &plantest.Table{Type: kind.Type, Rows: drawRows(t, kind.values, width, 100)}
			table.Rows = append(table.Rows, later.Select(model.Range{Lower: ranges[0].Lower})...)
			tail, err := plan.Chunks(t.Context(), table, q, c, plan.After(highest))
			if err != nil {
				t.Fatal(err)
			}
			ranges = append(ranges, tail...)
		}
		seen := map[int64]int{}
		for _, r := range ranges {
			for _, row := range table.Select(r) {
				seen[row.ID]++
			}
		}
		for _, row := range table.Rows {
			if seen[row.ID] != 1 {
				t.Fatalf("the row with key %q is in %d chunks", row.Key, seen[row.ID])
			}
		}
	})
}

func sequence(from, to, step int64) (values []string) {
	for v := from; v <= to; v += step {
		values = append(values, fmt.Sprint(v))
	}
	return values
}

func TestChunkBoundaries(t *testing.T) {
	int64s, dates := column.Type{Kind: column.Int64}, column.Type{Kind: column.Date}
	for name, c := range map[string]struct {
		plan.Chunking
		keys      []string
		want      string
		mostSeeks int
	}{
		"span":       {plan.Chunking{Type: int64s, Size: 10}, sequence(1, 25, 1), "1..10 11..20 21..25", 2},
		"count":      {plan.Chunking{Type: int64s, Size: 10, Count: 4}, sequence(1, 100, 1), "1..25 26..50 51..75 76..100", 2},
		"few values": {plan.Chunking{Type: int64s, Size: 10, Count: 9}, sequence(1, 2, 1), "1..1 2..2", 2},
		"rows":       {plan.Chunking{Type: int64s, Size: 2, ByRows: true}, sequence(10, 50, 10), "10..20 21..40 41..50", 5},
		"sparse": {plan.Chunking{Type: int64s, Size: 2}, []string{fmt.Sprint(math.MinInt64), "0", "1", fmt.Sprint(math.MaxInt64)},
			"-9223372036854775808..0 1..9223372036854775807", 4},
		"days": {plan.Chunking{Type: dates, Size: 1, Days: 2}, []string{"2024-01-01", "2024-01-02", "2024-01-03", "2999-01-01"},
			"2024-01-01..2024-01-03 2024-01-03..2024-01-05 2024-01-05..2999-01-01", 4},
	} {
		table := &plantest.Table{Type: c.Type}
		for _, key := range c.keys {
			table.Rows = append(table.Rows, plantest.Row{Key: []string{key}})
		}
		ranges, err := plan.Chunks(t.Context(), table, model.Query{}, c.Chunking, nil)
		var labels []string
		for _, r := range ranges {
			start, end := plan.Label(r, c.Type)
			labels = append(labels, start+".."+end)
		}
		if got := strings.Join(labels, " "); got != c.want || err != nil || table.Seeks > c.mostSeeks {
			t.Errorf("%s: got %s after %d seeks (%v), want %s", name, got, table.Seeks, err, c.want)
		}
	}
}

func TestTooManyChunksAreRefusedAtOnce(t *testing.T) {
	table := &plantest.Table{Rows: []plantest.Row{{Key: []string{"a"}}, {Key: []string{"b"}}}}
	q := model.Query{Schema: model.Schema{Rows: 1e9}}
	if _, err := plan.Chunks(t.Context(), table, q, plan.Chunking{Size: 1, Unique: true}, nil); err == nil || table.Seeks > 2 {
		t.Errorf("got %v after %d seeks", err, table.Seeks)
	}
}

func TestWindowStartsAtMidnightUTC(t *testing.T) {
	now := time.Date(2024, 3, 1, 1, 30, 0, 0, time.FixedZone("", 9*3600))
	for kind, want := range map[column.Kind]string{column.Date: "2024-02-27", column.TimestampTZ: "2024-02-27T00:00:00.000000Z", column.Int64: "1708992000"} {
		r, err := plan.Window(column.Field{Type: column.Type{Kind: kind}}, now, 2)
		if err != nil || !slices.Equal(r.Lower.Values, []string{want}) || !r.Lower.Inclusive || r.Upper != nil {
			t.Errorf("%s: got %+v, %v", kind, r.Lower, err)
		}
	}
}
