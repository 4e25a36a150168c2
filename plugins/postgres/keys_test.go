package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

func bound(inclusive bool, values ...string) *sdk.Bound {
	return &sdk.Bound{Values: values, Inclusive: inclusive}
}

// checkKey cuts q at every row, and expects the ids from 1 to rows, one in each slice.
func checkKey(t *testing.T, d *database, q sdk.Query, key sdk.Key, rows int) (keys []string) {
	t.Helper()
	id := q.Schema.Columns[0]
	var lower *sdk.Bound
	for n := 1; ; n++ {
		values, err := d.Seek(t.Context(), q.Within(sdk.Range{Key: key, Lower: lower}), 0, false)
		if err != nil || values == nil || n > rows {
			ct.Equal(t, fmt.Sprint("the end after ", keys), []any{n - 1, values, err}, []any{rows, []string(nil), nil})
			return keys
		}
		slice := q.Within(sdk.Range{Key: key, Lower: lower, Upper: bound(true, values...)})
		ct.Equal(t, fmt.Sprint("up to ", values), d.Rows(slice, id), []string{fmt.Sprint(n)})
		ct.Equal(t, "count", ct.Must(d.Count(t.Context(), slice)), 1)
		ct.Equal(t, "from the end", ct.Must(d.Seek(t.Context(), q.Within(sdk.Range{Key: key}), int64(rows-n), true)), values)
		lower, keys = bound(false, values...), append(keys, strings.Join(values, "|"))
	}
}

func TestKeysRoundTrip(t *testing.T) {
	// The values are in order, and spelled as Seek spells them.
	cases := map[string][]string{
		"int8":                   {"-9223372036854775808", "9223372036854775806", "9223372036854775807"},
		"numeric(30,4)":          {"-0.0001", "99999999999999999999999999.9998", "99999999999999999999999999.9999", "NaN"},
		"numeric":                {"2", "10.50"},
		"float4":                 {"-Infinity", "0.1", "0.10000001", "NaN"},
		"float8":                 {"0.3", "0.30000000000000004", "1e+300"},
		"date":                   {"-infinity", "-0043-03-15", "0000-02-29", "2020-01-02", "+5874897-12-31", "infinity"},
		"timestamp":              {"-4712-01-01T00:00:00.000000", "2020-01-02T00:00:00.000001", "+12020-01-02T00:00:00.000000", "294276-12-31 23:59:59.999999"},
		"timestamptz":            {"-infinity", "0000-12-31T23:59:59.999999Z", "2020-01-02T03:04:05.000006Z", "infinity"},
		"time":                   {"00:00:00.000001", "24:00:00"},
		"interval":               {"-1 days +02:00:00", "1 year"},
		"uuid":                   {"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
		"text":                   {"", "'; --", "B", `\`, "a", "é"},
		`varchar(9) COLLATE "C"`: {"a", "a "},
		"char(3)":                {"a  ", "ab "},
		"citext":                 {"a", "B", "c"},
		"bytea":                  {`\x`, `\x00`, `\xff`},
		"bool":                   {"f", "t"},
		"tide":                   {"rising", "slack water", "falling"},
		"state":                  {"rising", "falling"},
		"pair":                   {"(2,b)", "(10,a)"},
		"inet":                   {"9.0.0.1", "10.0.0.1"},
	}
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(customTypes + "; CREATE EXTENSION citext")
		for native, values := range cases {
			d.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, k " + native + " UNIQUE); INSERT INTO t VALUES (0, NULL)")
			for i, value := range slices.Backward(values) {
				_, input, _ := bind(0, d.Table("t").Schema.Columns[1], value)
				d.exec(fmt.Sprintf("INSERT INTO t VALUES (%d, %s)", i+1, literal(input.(string))))
			}
			ct.Equal(t, native, checkKey(t, d, d.Table("t"), sdk.Key{Columns: []string{"k"}}, len(values)), values)
		}
	})
}

func TestKeysOfSeveralColumns(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec(`CREATE TABLE t (id int, a text, b date, small int4, big int8, at timestamp); INSERT INTO t VALUES
		(1, 'x', '2020-01-01', 1, NULL, NULL), (2, 'x', NULL, NULL, 5000000000, '2020-01-01 12:00'), (3, 'y', '2020-01-02', NULL, 5000000001, NULL)`)
	for _, q := range []sdk.Query{d.Table("t"), d.Query("SELECT * FROM t -- all of it")} {
		ct.Equal(t, "composite", checkKey(t, d, q, sdk.Key{Columns: []string{"a", "id"}}, 3), []string{"x|1", "x|2", "y|3"})
		ct.Equal(t, "wider integer", checkKey(t, d, q, sdk.Key{Columns: []string{"small", "big"}, Coalesce: true}, 3), []string{"1", "5000000000", "5000000001"})
		ct.Equal(t, "wider date", checkKey(t, d, q, sdk.Key{Columns: []string{"b", "at"}, Coalesce: true}, 3)[1], "2020-01-01T12:00:00.000000")
		day := sdk.Range{Key: sdk.Key{Columns: []string{"b"}}, Lower: bound(true, "2020-01-01T00:00:01Z"), Nulls: sdk.WithNulls}
		ct.Equal(t, "a date after a time of day", d.Rows(q.Within(day), q.Schema.Columns[0]), []string{"2", "3"})
	}
}

func TestBoundsUseTheIndex(t *testing.T) {
	d := newDatabase(t, oldServer, "")
	d.exec(customTypes + "; CREATE TABLE t (a varchar(9) UNIQUE, b state UNIQUE, c date UNIQUE); SET enable_seqscan = off")
	for name, value := range map[string]string{"a": "x", "b": "rising", "c": "2020-01-01T01:00:00"} {
		r := ct.Must(selectFrom(d.Table("t").Within(sdk.Range{Key: sdk.Key{Columns: []string{name}}, Lower: bound(true, value)}), "1"))
		plan := d.admin.ExecParams(t.Context(), "EXPLAIN "+r.sql, r.args, nil, nil, nil).Read()
		if text := fmt.Sprintf("%s %v", plan.Rows, plan.Err); !strings.Contains(text, "Index Cond") {
			t.Errorf("column %s: %s", name, text)
		}
	}
}
