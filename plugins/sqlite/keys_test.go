package main

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
)

// Both ways to render a composite bound are compared with Go's own order.
func TestRangesSelectWhatTheySay(t *testing.T) {
	_, db := create(t, "CREATE TABLE t (id INTEGER PRIMARY KEY, a INT, b INT, c INT);"+endless+
		"INSERT INTO t SELECT i - 1, (i - 1) % 3, (i - 1) / 3 % 3, (i - 1) / 9 FROM n LIMIT 27")
	names := []string{"a", "b", "c"}
	q := model.Query{Schema: model.Schema{Table: "t"}}
	for _, name := range names {
		q.Schema.Columns = append(q.Schema.Columns, column.Field{Name: name, Type: column.Type{Kind: column.Int64}})
	}
	rapid.Check(t, func(t *rapid.T) {
		d, width := *dialect, rapid.IntRange(1, 3).Draw(t, "width")
		d.RowValues = rapid.Bool().Draw(t, "row values")
		r := model.Range{Key: model.Key{Columns: names[:width]}}
		want := make([]int, 27)
		for id := range want {
			want[id] = id
		}
		for i, bound := range []**model.Bound{&r.Lower, &r.Upper} {
			if rapid.Bool().Draw(t, "open") {
				continue
			}
			limit, b := rapid.SliceOfN(rapid.IntRange(-1, 3), width, width).Draw(t, "limit"), &model.Bound{Inclusive: rapid.Bool().Draw(t, "inclusive")}
			for _, n := range limit {
				b.Values = append(b.Values, strconv.Itoa(n))
			}
			*bound = b
			want = slices.DeleteFunc(want, func(id int) bool {
				order := slices.Compare([]int{id % 3, id / 3 % 3, id / 9}[:width], limit)
				return order == 2*i-1 || order == 0 && !b.Inclusive
			})
		}
		statement, err := d.Select(q.Within(r), []string{"'[' || coalesce(group_concat(id, ' ' ORDER BY id), '') || ']'"})
		var got string
		if err == nil {
			err = db.QueryRow(statement.SQL, statement.Args...).Scan(&got)
		}
		if got != fmt.Sprint(want) {
			t.Fatalf("%v: got %s, %v; want %v", statement, got, err, want)
		}
	})
}

func TestTimestampsAreComparedAsInstants(t *testing.T) {
	dir, db := create(t, "CREATE TABLE t (at TIMESTAMP)")
	plugin := open(t, dir)
	q, key := plugin.Described(model.Query{Table: "t"}), model.Key{Columns: []string{"at"}}
	instant := rapid.Custom(func(t *rapid.T) time.Time {
		step := rapid.SampledFrom([]time.Duration{time.Microsecond, time.Millisecond, time.Second, 12 * time.Hour}).Draw(t, "step")
		return time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC).Add(step * time.Duration(rapid.IntRange(-2, 2).Draw(t, "steps")))
	})
	layout := rapid.SampledFrom([]string{time.RFC3339Nano, "2006-01-02 15:04:05.000000Z07:00", "2006-01-02 15:04:05.999999", "2006-01-02T15:04:05.000000000"})
	const exported = "2006-01-02T15:04:05.000000"
	rapid.Check(t, func(r *rapid.T) {
		execute(t, db, "DELETE FROM t")
		floor := instant.Draw(r, "floor")
		var want []string
		for _, at := range rapid.SliceOfN(instant, 1, 6).Draw(r, "rows") {
			layout, local := layout.Draw(r, "layout"), at
			if layout[len(layout)-3] == ':' {
				local = at.In(time.FixedZone("", 1800*rapid.IntRange(-24, 24).Draw(r, "zone")))
			}
			execute(t, db, "INSERT INTO t VALUES ('"+local.Format(layout)+"')")
			if !at.Before(floor) {
				want = append(want, at.Format(exported))
			}
		}
		slice := q.Within(model.Range{Key: key, Lower: &model.Bound{Values: []string{floor.Format(exported)}, Inclusive: true}})
		if got, err := firstColumn(plugin, slice, ""); err != nil || !slices.Equal(got, want) {
			r.Fatalf("read %q, %v; want %q", got, err, want)
		}
		slices.Sort(want)
		if got, err := plugin.Seek(t.Context(), slice, 0, false); err != nil || !slices.Equal(got, want[:min(1, len(want))]) {
			r.Fatalf("Seek gave %q, %v; want the first of %q", got, err, want)
		}
	})
}

func TestExtremeBounds(t *testing.T) {
	dir, _ := create(t, `CREATE TABLE t (n INT, d DECIMAL(20,1), r REAL, at DATE, loose);
		INSERT INTO t VALUES (9223372036854775807, 9007199254740993, 4611686018427387904.0, '9999-12-31', 9e999)`)
	plugin := open(t, dir)
	q := plugin.Described(model.Query{Table: "t"})
	for _, c := range [][3]string{
		{"n", "9223372036854775807", "9223372036854775808"},
		{"d", "9007199254740993.0", "9007199254740993.0"},
		{"r", "4611686018427388000", "4611686018427388000"},
		{"at", "-0001-01-01", "+10000-01-01T00:00:00.000000"},
		{"loose", "Inf", "Inf"},
	} {
		r := model.Range{
			Key:   model.Key{Columns: c[:1]},
			Lower: &model.Bound{Values: c[1:2], Inclusive: true}, Upper: &model.Bound{Values: c[2:], Inclusive: true},
		}
		if rows, err := plugin.Count(t.Context(), q.Within(r)); rows != 1 {
			t.Errorf("%q: got %d rows, %v", c, rows, err)
		}
	}
}

func TestAKeyOfAnotherSortIsRefused(t *testing.T) {
	dir, _ := create(t, `CREATE TABLE t ("o'clock" TIMESTAMP, n INT, s TEXT); INSERT INTO t VALUES ('2024-01-01', 1, 'a'), (1700000000, 'many', x'00')`)
	plugin := open(t, dir)
	q := plugin.Described(model.Query{Table: "t"})
	for name, want := range map[string]string{"o'clock": `"1700000000"`, "n": `"many"`, "s": "the blob 00"} {
		_, err := plugin.Seek(t.Context(), q.Within(model.Range{Key: model.Key{Columns: []string{name}}}), 0, true)
		ct.FailsWith(t, err, fail.Refused, fmt.Sprintf("the key column %q holds %s, which is not", name, want))
	}
}
