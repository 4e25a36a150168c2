package sqlslice

import (
	"testing"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

func TestHoistWith(t *testing.T) {
	d := plainDialect
	d.HoistWith, d.Syntax.Brackets = true, true
	for sql, want := range map[string]string{
		"SELECT 1 AS [with]":                     "SELECT * FROM (SELECT 1 AS [with]\n) AS rivet_rows []",
		"without (x) y":                          "SELECT * FROM (without (x) y\n) AS rivet_rows []",
		";with a as (select ')') select 2;":      "with a as (select ')') SELECT * FROM ( select 2\n) AS rivet_rows []",
		"-- (\nWITH [)](x) AS ((1)), b AS(2)(3)": "-- (\nWITH [)](x) AS ((1)), b AS(2) SELECT * FROM ((3)\n) AS rivet_rows []",
		"WITH a AS (1) DELETE t SELECT 1":        "WITH a AS (1) SELECT * FROM ( DELETE t SELECT 1\n) AS rivet_rows []",
	} {
		if got := render(d.Select(model.Query{SQL: sql}, []string{"*"})); got != want {
			t.Errorf("%q gave %q, want %q", sql, got, want)
		}
	}
}

func TestSeekHoistsWithAndSpellsTheCoalescedType(t *testing.T) {
	d := plainDialect
	d.HoistWith, d.Coalesced = true, func(columns []column.Field) column.Field { return columns[1] }
	q := table.Within(model.Range{Key: model.Key{Columns: ab.Columns, Coalesce: true}})
	q.SQL = "WITH c AS (1) 2"
	got := render(d.Seek(q, 0, false, func(_ string, key column.Field) string { return key.Name }))
	const want = "WITH c AS (1) SELECT b FROM (SELECT COALESCE([a], [b]) AS rivet_key0 FROM ( 2\n) AS rivet_rows " +
		"WHERE COALESCE([a], [b]) IS NOT NULL ORDER BY COALESCE([a], [b]) LIMIT 1 OFFSET 0) AS rivet_seek []"
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
