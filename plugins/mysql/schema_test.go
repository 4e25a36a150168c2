package main

import (
	"testing"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

func TestTableDescription(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE `Odd ``name?` (`a``b` int unsigned, b int, maybe int UNIQUE, code varchar(9) NOT NULL, hidden int INVISIBLE DEFAULT 4," + `
			PRIMARY KEY (b, ` + "`a``b`" + `), UNIQUE a_first (code), UNIQUE again (code), KEY (b));
			INSERT INTO ` + "`Odd ``name?`" + ` VALUES (1, 2, NULL, 'c'); ANALYZE TABLE ` + "`Odd ``name?`")
		q := d.Table(d.name + ".odd `NAME?")
		ct.Equal(t, "the name", []string{q.Schema.Namespace, q.Schema.Table}, []string{d.name, "Odd `name?"})
		ct.Equal(t, "the keys", q.Schema.Keys, [][]string{{"b", "a`b"}, {"code"}})
		code, maybe := q.Schema.Columns[3], q.Schema.Columns[2]
		ct.Equal(t, "the columns", []any{code.Native, code.NotNull, maybe.NotNull}, []any{"varchar(9)", true, false})
		ct.Equal(t, "the estimate", q.Schema.Rows, 1)
		ct.Equal(t, "the row", d.Rows(q), []string{"1|2|<null>|c|4"})
	})
}

func TestTableNames(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(`CREATE TABLE twin (small int); CREATE TABLE TWIN (big int PRIMARY KEY); CREATE VIEW seen AS SELECT * FROM TWIN;
			CREATE TABLE gone (a int); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone`)
		ct.Equal(t, "twin", []any{len(d.Table(`"twin"`).Schema.Columns), d.Table(`"twin"`).Schema.Columns[0].Name}, []any{1, "small"})
		ct.Equal(t, "the keys of twin and a view", len(d.Table(`"twin"`).Schema.Keys)+len(d.Table("seen").Schema.Keys), 0)
		for name, word := range map[string]string{"Twin": "RIVET_SOURCE_TABLE_AMBIGUOUS", "no 🦊": "RIVET_SOURCE_TABLE_NOT_FOUND", "broken": "invalid"} {
			_, err := d.Describe(t.Context(), sdk.Query{Table: name})
			ct.FailsWith(t, err, fail.Permanent, word)
		}
		d.url.Path = ""
		d.reopen()
		ct.Equal(t, "a qualified name", d.Table(d.name+".seen").Schema.Table, "seen")
		_, err := d.Describe(t.Context(), sdk.Query{Table: "seen"})
		ct.FailsWith(t, err, fail.Permanent, "put the database")
	})
}

func TestSelectIsTheOnlyGrantNeeded(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec("CREATE TABLE t (id int PRIMARY KEY, doc json); INSERT INTO t VALUES (1, '[]'); CREATE TABLE private (id int)")
		for _, grant := range []string{"SELECT ON *", "SELECT ON t"} {
			d.becomeUser(grant, "")
			q := d.Table("t")
			ct.Equal(t, grant, []any{q.Schema.Keys, q.Schema.Columns[1].Type.String(), d.Rows(q)}, []any{[][]string{{"id"}}, "json", []string{"1|[]"}})
			ct.Must(d.Probe(t.Context()))
		}
		d.becomeUser("SELECT (doc) ON t", "")
		ct.Equal(t, "a column grant", d.Rows(d.Table("t")), []string{"[]"})
		_, err := d.Describe(t.Context(), sdk.Query{SQL: "SELECT * FROM private"})
		ct.FailsWith(t, err, fail.Permanent, "grant the user SELECT")
	})
}
