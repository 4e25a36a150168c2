package main

import (
	"testing"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

func TestKeysAndEstimates(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(`CREATE TABLE t (gone int, u int NOT NULL UNIQUE, a int, b int, nullable int UNIQUE, c int NOT NULL, dup int NOT NULL, PRIMARY KEY (b, a));
			ALTER TABLE t DROP gone;
			CREATE UNIQUE INDEX ON t (c) WHERE c > 0; CREATE UNIQUE INDEX ON t ((c + 1)); CREATE UNIQUE INDEX ON t (c, u) INCLUDE (nullable);
			INSERT INTO t SELECT i, i, i, i, i, 0 FROM generate_series(1, 1000) i;
			CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child () INHERITS (parent);
			CREATE TABLE parts (id int PRIMARY KEY) PARTITION BY HASH (id);
			CREATE TABLE part0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			CREATE TABLE part1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
			INSERT INTO parts SELECT generate_series(1, 3000); ANALYZE t, parts`)
		if _, err := d.admin.Exec(t.Context(), "CREATE UNIQUE INDEX CONCURRENTLY ON t (dup)").ReadAll(); err == nil {
			t.Fatal("the index should have been left invalid")
		}
		schema := d.Table("t").Schema
		ct.Equal(t, "keys", schema.Keys, [][]string{{"b", "a"}, {"u"}, {"c", "u"}})
		ct.Equal(t, "NOT NULL", []bool{schema.Columns[0].NotNull, schema.Columns[3].NotNull}, []bool{true, false})
		ct.Equal(t, "estimates", []any{schema.Rows, 24 < schema.RowBytes && schema.RowBytes < 100}, []any{1000, true})
		ct.Equal(t, "a legacy parent's keys", len(d.Table("parent").Schema.Keys), 0)
		schema = d.Table("parts").Schema
		ct.Equal(t, "partitioned", []any{schema.Keys, schema.Rows}, []any{[][]string{{"id"}}, 3000})
	})
}

func TestUnvalidatedNotNullIsNoPromise(t *testing.T) {
	d := newDatabase(t, newServer, "")
	if d.exec("SELECT current_setting('server_version_num')::int >= 180000")[0] != "t" {
		t.Skip("needs PostgreSQL 18")
	}
	d.exec("CREATE TABLE t (id int UNIQUE); INSERT INTO t VALUES (NULL); ALTER TABLE t ADD NOT NULL id NOT VALID")
	schema := d.Table("t").Schema
	ct.Equal(t, "promises", []any{schema.Columns[0].NotNull, len(schema.Keys)}, []any{false, 0})
}

func TestNames(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec(`CREATE SCHEMA "Shop"; CREATE TABLE "Shop"."Größe" AS SELECT 1 AS "say ""hi""", 2 AS "$1";
		CREATE TABLE "order" AS SELECT 3 AS a; CREATE TABLE "Order" AS SELECT 4 AS a; CREATE VIEW "a.b'" AS SELECT 5 AS a`)
	for name, want := range map[string]string{"shop.GRÖßE": "1|2", `"order"`: "3", `public."Order"`: "4", "a.b'": "5"} {
		ct.Equal(t, name, d.Rows(d.Table(name)), []string{want})
	}
	for name, code := range map[string]string{"order": "AMBIGUOUS", "Größe": "NOT_FOUND"} {
		_, err := d.Describe(t.Context(), sdk.Query{Table: name})
		ct.FailsWith(t, err, fail.Permanent, code)
	}
}

func TestQueries(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE SEQUENCE s; ALTER DATABASE " + d.url.Path[1:] + " SET standard_conforming_strings = off")
	d.reopen(d.url.String())
	const hostile = `\' || 1 --`
	ct.Equal(t, "a parameter", d.Rows(d.Described(sdk.Query{SQL: "SELECT '${V}' AS v;", Params: map[string]string{"V": hostile}})), []string{hostile})
	ct.Equal(t, "duplicate names", len(d.Query("SELECT 1 AS a, 2 AS a").Schema.Columns), 2)

	// Describing does not run it, and reading may not write.
	_, _, err := d.TryRows(d.Query("SELECT nextval('s')"), client.ReadOptions{})
	ct.FailsWith(t, err, fail.Permanent, "only reads")
	for sql, word := range map[string]string{"SELEC 1": "syntax error", "SELECT nope": `"nope"`, "SELECT $1::int": "${NAME}"} {
		_, err := d.Describe(t.Context(), sdk.Query{SQL: sql})
		ct.FailsWith(t, err, fail.Permanent, word)
	}
}

func TestGrants(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE TABLE t AS SELECT 1 AS id, 2 AS secret")
	user := d.becomeUser()
	_, err := d.Describe(t.Context(), sdk.Query{Table: "t"})
	ct.FailsWith(t, err, fail.Permanent, "permission denied", "grant")

	d.exec("GRANT SELECT (id) ON t TO " + user)
	q := d.Table("t")
	ct.Equal(t, "the granted column", d.Rows(q, q.Schema.Columns[0]), []string{"1"})
	_, _, err = d.TryRows(q, client.ReadOptions{})
	ct.FailsWith(t, err, fail.Permanent, "permission denied", "grant")
	expectNoShares(t, d, q, "whole table")
}

func TestDrift(t *testing.T) {
	d := newDatabase(t, newServer, "")
	d.exec("CREATE TABLE t AS SELECT 1::int8 AS a, 1::numeric(5,2) AS b")
	for _, change := range []string{"a TYPE float8", "b TYPE numeric(5,3)"} {
		q := d.Table("t")
		d.exec("ALTER TABLE t ALTER " + change)
		_, _, err := d.TryRows(q, client.ReadOptions{})
		ct.FailsWith(t, err, fail.Drift, `"`+change[:1]+`" changed`)
	}
}
