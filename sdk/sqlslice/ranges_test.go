package sqlslice

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// The SQLite plugin's tests run random ranges on a real engine.

var (
	plainDialect = Dialect{
		Quote:  QuoteWith("[", "]"),
		Bind:   func(n int, _ column.Field, value string) (string, any, error) { return fmt.Sprint("$", n), value, nil },
		OneRow: LimitOffset,
	}
	table = model.Query{Schema: model.Schema{Namespace: "s", Table: "t]", Columns: []column.Field{{Name: "a"}, {Name: "b"}}}}
	a, ab = model.Key{Columns: []string{"a"}}, model.Key{Columns: []string{"a", "b"}}
)

func bound(inclusive bool, values ...string) *model.Bound {
	return &model.Bound{Values: values, Inclusive: inclusive}
}

func render(s Statement, err error) string {
	if err != nil {
		return err.Error()
	}
	return strings.ReplaceAll(fmt.Sprint(s.SQL, " ", s.Args), Alias+".", "")
}

func TestRanges(t *testing.T) {
	for _, c := range []struct {
		r         model.Range
		rowValues bool
		want      string
	}{
		{r: model.Range{Key: a, Nulls: model.WithNulls}, want: "SELECT 1 FROM [s].[t]]] AS rivet_rows []"},
		{r: model.Range{Key: a}, want: "WHERE [a] IS NOT NULL []"},
		{r: model.Range{Key: a, Nulls: model.OnlyNulls}, want: "WHERE [a] IS NULL []"},
		{r: model.Range{Key: a, Lower: bound(true, "1"), Upper: bound(false, "2")}, want: "WHERE [a] >= $1 AND [a] < $2 [1 2]"},
		{r: model.Range{Key: a, Lower: bound(false, "1"), Nulls: model.WithNulls}, want: "WHERE ([a] > $1 OR [a] IS NULL) [1]"},
		{r: model.Range{Key: ab, Upper: bound(true, "1", "2")}, want: "WHERE [a] <= $1 AND ([a] < $2 OR [b] <= $3) [1 1 2]"},
		{r: model.Range{Key: ab, Lower: bound(false, "1", "2")}, rowValues: true, want: "WHERE ([a], [b]) > ($1, $2) [1 2]"},
		{r: model.Range{Key: model.Key{Columns: ab.Columns, Coalesce: true}, Lower: bound(true, "1")}, want: "WHERE COALESCE([a], [b]) >= $1 [1]"},
		{r: model.Range{Key: model.Key{Columns: a.Columns, Coalesce: true}}, want: "WHERE [a] IS NOT NULL []"},
		{r: model.Range{Key: ab, Lower: bound(true, "1")}, want: "a bound has 1 values for a key of 2"},
		{r: model.Range{Key: model.Key{Columns: []string{"c"}}}, want: `there is no key column "c"`},
		{r: model.Range{}, want: "a key needs a column"},
	} {
		d := plainDialect
		d.RowValues = c.rowValues
		if got := render(d.Select(table.Within(c.r), []string{"1"})); !strings.HasSuffix(got, c.want) {
			t.Errorf("got %s, want it to end in %s", got, c.want)
		}
	}
}

func TestSeekInAQuery(t *testing.T) {
	d, q := plainDialect, table.Within(model.Range{Key: ab}, model.Range{Key: a, Lower: bound(true, "1")})
	d.KeyExpr = func(expr string, _ column.Field) string { return "k(" + expr + ")" }
	q.SQL = "VALUES (1, 2); -- end"
	got := render(d.Seek(q, 7, true, func(expr string, key column.Field) string { return key.Name + "(" + expr + ")" }))
	want := "SELECT a(rivet_key0), b(rivet_key1) FROM (SELECT k([a]) AS rivet_key0, k([b]) AS rivet_key1 FROM (VALUES (1, 2) -- end\n) AS rivet_rows" +
		" WHERE k([a]) IS NOT NULL AND k([a]) >= $1 ORDER BY k([a]) DESC, k([b]) DESC LIMIT 1 OFFSET 7) AS rivet_seek [1]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
