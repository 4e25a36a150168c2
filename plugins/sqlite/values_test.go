package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
)

func TestTypeOf(t *testing.T) {
	for want, names := range map[string][]string{
		"int8":          {"int", "integer", "unsigned big int", "tinyint(1)", "int8", "bigint unsigned"},
		"float8":        {"real", "float", "double precision"},
		"decimal(10,2)": {"decimal(10,2)", "numeric( 10 , 2 )"},
		"decimal(9,0)":  {"numeric(9)"},
		"time":          {"time", "time(3)"},
		"timestamp":     {"datetime", "datetime(6)", "timestamp without time zone"},
		"timestamp_tz":  {"timestamptz", "timestamp(3) with time zone"},
		"binary":        {"blob", "varbinary(9)"},
		"text":          {"", "any", "varchar(9)", "numeric", "decimal(99,1)", "point", "interval", "time with time zone", "jsonb"},
	} {
		for _, name := range names {
			if got := typeOf(name).String(); got != want {
				t.Errorf("%q: got %s, want %s", name, got, want)
			}
		}
	}
}

func TestAValueOfAnotherSortIsUnfit(t *testing.T) {
	dir, db := create(t, "CREATE TABLE unused (a)")
	plugin := open(t, dir)
	for i, c := range []struct{ declared, value, override, kept string }{
		{"INTEGER", "1.5", "text", "1.5"},
		{"INTEGER", "1e19", "text", "10000000000000000000.0"},
		{"INTEGER", "''", "text", ""},
		{"INTEGER", "x'3132'", "text", "x'3132'"},
		{"INTEGER", "x'ff'", "text", "x'ff'"},
		{"REAL", "'NaN'", "float4", "NaN"},
		{"BOOLEAN", "2", "int2", "2"},
		{"DECIMAL(5,2)", "0.1 + 0.2", "text", "0.30000000000000004"},
		{"TIMESTAMP", "1700000000", "text", "1700000000"},
		{"TIMESTAMP", "2460000.5", "text", "2460000.5"},
		{"TIMESTAMP", "'2023-02-29 10:00:00'", "text", "2023-02-29 10:00:00"},
		{"TIMESTAMP", "'2024-01-01 10:00:00.123456789+01:00'", "timestamp_ns", "2024-01-01T09:00:00.123456789"},
		{"DATE", "'2024-01-01 10:00'", "timestamp", "2024-01-01T10:00:00.000000"},
		{"TIME", "'25:00'", "text", "25:00"},
		{"BLOB", "12", "text", "12"},
		{"TEXT", "CAST(x'ff' AS TEXT)", "binary", "ff"},
		{"", "x'00ff'", "binary", "00ff"},
		{"JSON", "'{'", "text", "{"},
		{"UUID", "'0123456789abcdef'", "text", "0123456789abcdef"},
	} {
		table := fmt.Sprint("t", i)
		execute(t, db, fmt.Sprintf("CREATE TABLE %s (a %s); INSERT INTO %[1]s VALUES (%[3]s)", table, c.declared, c.value))
		q := plugin.Described(model.Query{Table: table})
		_, err := firstColumn(plugin, q, "")
		ct.FailsWith(t, err, fail.Refused, "RIVET_SOURCE_VALUE_UNREPRESENTABLE")
		if got, err := firstColumn(plugin, q, c.override); !slices.Equal(got, []string{c.kept}) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestExpressionsAreExact(t *testing.T) {
	dir, _ := create(t, "CREATE TABLE t (a INT, r REAL); INSERT INTO t VALUES (9007199254740992, 1), (1, 2)")
	plugin := open(t, dir)
	for _, c := range []struct{ sql, override, want string }{
		{"SELECT count(*) FROM t", "", "2"},
		{"SELECT sum(a) FROM t", "", "9007199254740993"},
		{"SELECT sum(a) FROM t", "int8", "9007199254740993"},
		{"SELECT sum(r) FROM t", "", "3.0"},
		{"VALUES (1 / 3.0), (1e300), (-5e-324), (9e999), ('2024-01-01T00:00Z')", "", "0.3333333333333333 1e+300 -5e-324 Inf 2024-01-01T00:00Z"},
		{"SELECT x'0102030405060708090a0b0c0d0e0f10'", "uuid", "01020304-0506-0708-090a-0b0c0d0e0f10"},
	} {
		got, err := firstColumn(plugin, plugin.Described(model.Query{SQL: c.sql}), c.override)
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, %v; want %s", c.sql, got, err, c.want)
		}
	}
}

func TestAParameterComesBackAsItWasGiven(t *testing.T) {
	dir, _ := create(t, "CREATE TABLE unused (a)")
	plugin := open(t, dir)
	rapid.Check(t, func(r *rapid.T) {
		value := rapid.StringOf(rapid.RuneFrom([]rune("'\"\\`[]-/*;)?$ {}\né"))).Draw(r, "value")
		q := plugin.Described(model.Query{SQL: `SELECT '<${V}>' AS "a${V}" /* ' */; -- '`, Params: map[string]string{"V": value}})
		if got, err := firstColumn(plugin, q, ""); !slices.Equal(got, []string{"<" + value + ">"}) || q.Schema.Columns[0].Name != "a"+value {
			r.Fatalf("got %q in %q, %v", got, q.Schema.Columns[0].Name, err)
		}
	})
}
