package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/pluginv1"
)

const customTypes = `CREATE TYPE tide AS ENUM ('rising', 'slack water', 'falling');
	CREATE TYPE pair AS (n int, s text);
	CREATE DOMAIN price AS numeric(6,2); CREATE DOMAIN sale_price AS price;
	CREATE DOMAIN ints AS int[]; CREATE DOMAIN prices AS numeric(6,2)[]; CREATE DOMAIN state AS tide`

// Each value is an input, then after " => " what Rivet formats if that differs.
var typeCases = []struct {
	native, rivet string
	values        []string
}{
	{"boolean", "bool", []string{"true", "false"}},
	{"smallint", "int2", []string{"-32768", "0", "32767"}},
	{"integer", "int4", []string{"-2147483648", "2147483647"}},
	{"bigint", "int8", []string{"-9223372036854775808", "9223372036854775807"}},
	{"oid", "int8", []string{"0", "4294967295"}},
	{"real", "float4", []string{"0.1", "-0", "NaN", "Infinity => inf", "16777216"}},
	{"double precision", "float8", []string{"0.30000000000000004", "-Infinity => -inf", "NaN"}},
	{"numeric(5,0)", "decimal(5,0)", []string{"0", "-30000", "10000", "99999"}},
	{"numeric(14,5)", "decimal(14,5)", []string{"0.00007", "-0.50000", "70000000.00003"}},
	{"numeric(38,10)", "decimal(38,10)", []string{"0.0000000000", "-9999999999999999999999999999.9999999999", "0.0000000001"}},
	{"numeric(76,3)", "decimal(76,3)", []string{"-" + strings.Repeat("9", 73) + ".999", "-1.000", "0.000"}},
	{"numeric(3,-2)", "decimal(5,0)", []string{"99900", "-149 => -100"}},
	{"numeric(2,5)", "decimal(5,5)", []string{"0.00099", "-0.00001"}},
	{"numeric(77,0)", "text", []string{strings.Repeat("9", 77)}},
	{"numeric", "text", []string{"1.500", "NaN", "-Infinity", "-0.0000000000000000000009"}},
	{"date", "date", []string{"1969-12-31", "1582-10-10", "0044-03-15 BC => -0043-03-15", "5874897-12-31 => +5874897-12-31"}},
	{"time without time zone", "time", []string{"00:00:00.000000", "23:59:59.999999"}},
	{"timestamp without time zone", "timestamp", []string{"1969-12-31T23:59:59.999999", "4713-01-01 BC => -4712-01-01T00:00:00.000000"}},
	{"timestamp with time zone", "timestamp_tz", []string{"2021-10-31 02:30+02 => 2021-10-31T00:30:00.000000Z", "0001-01-01T00:00:00.000000Z"}},
	{"interval", "interval", []string{"P1Y2M3DT4H5M6.500000S", "PT-1H-30M", "PT0S", "PT-0.000001S", "P-1Y-1M1DT100H", "P5D"}},
	{"text", "text", []string{"", "größe 🙂", "NULL", `a,"b" \{c}`, strings.Repeat("long ", 70_000)}},
	{"character varying(5)", "text", []string{"ab "}},
	{"character(4)", "text", []string{"ab => ab  "}},
	{"name", "text", []string{"pg"}},
	{`"char"`, "text", []string{"x"}},
	{"bytea", "binary", []string{`\x00ff5c => 00ff5c`, ""}},
	{"json", "json", []string{`{"b": 1,  "b":8123456789012345677}`, "null"}},
	{"jsonb", "json", []string{`{"b":"\\","a":1.10} => {"a": 1.10, "b": "\\"}`, "null"}},
	{"uuid", "uuid", []string{"5b6c7d8e-9fa0-41b2-83c4-d5e6f708192a"}},
	{"tide", "enum", []string{"slack water", "rising"}},
	{"state", "enum", []string{"falling"}},
	{"sale_price", "decimal(6,2)", []string{"-12.50"}},
	{"inet", "text", []string{"192.0.2.9", "2001:db8::7/64"}},
	{"money", "text", []string{"$1,234.50"}},
	{"time with time zone", "text", []string{"01:02:03+05:30"}},
	{"bit(3)", "text", []string{"101"}},
	{"tstzrange", "text", []string{`["2021-06-01 00:00:00+00",)`, "empty"}},
	{"box", "text", []string{"(1.5,1),(0,0)", "(3,3),(0.30000000000000004,2)"}},
	{"point", "text", []string{"(1.5,-2.25)"}},
	{"pair", "text", []string{`(1,"a b")`}},
	{"int2vector", "text", []string{"1 2"}},
	{"oidvector", "text", []string{"1 2"}},
	{"tsvector", "text", []string{"'brine':1", ""}},
	{"integer[]", "list<int4>", []string{"{4,NULL} => [4,null]", "{} => []", "[0:1]={8,9} => [8,9]"}},
	{"inet[]", "list<text>", []string{`[0:0]={::1} => ["::1"]`, "{} => []"}},
	{"ints", "list<int4>", []string{"{1,2} => [1,2]"}},
	{"prices", "list<decimal(6,2)>", []string{"{1.5} => [1.50]"}},
	{"ints[]", "list<text>", []string{`{"{1,2}","{3}"} => ["{1,2}","{3}"]`}},
}

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func TestTypes(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(customTypes + "; SET datestyle = ISO; SET intervalstyle = postgres; SET extra_float_digits = 1; SET bytea_output = hex")
		for i, c := range typeCases {
			name := fmt.Sprint("t", i)
			inputs, want := []string{"(NULL)"}, []string{ct.Null}
			for _, value := range c.values {
				input, output, differs := strings.Cut(value, " => ")
				if !differs {
					output = input
				}
				inputs, want = append(inputs, "("+literal(input)+")"), append(want, output)
			}
			d.exec(fmt.Sprintf("CREATE TABLE %s (v %s); INSERT INTO %[1]s VALUES %[3]s", name, c.native, strings.Join(inputs, ",")))
			table := d.Table(name)
			ct.Equal(t, "native type", table.Schema.Columns[0].Native, c.native)
			for _, q := range []sdk.Query{table, d.Query("SELECT v FROM " + name)} {
				ct.Equal(t, c.native, q.Schema.Columns[0].Type.String(), c.rivet)
				ct.Equal(t, c.native, d.Rows(q), want)
			}
			ct.Equal(t, c.native+" as text", d.Rows(table, sdk.Text("v")), d.exec("SELECT v FROM "+name))
			if !strings.HasPrefix(c.rivet, "list") && !strings.HasSuffix(c.native, "vector") {
				checkArrayOf(t, d, name, c.native, table.Schema.Columns[0].Type, want)
			}
		}
	})
}

func checkArrayOf(t *testing.T, d *database, table, native string, elem column.Type, want []string) {
	d.exec(fmt.Sprintf("CREATE TABLE %s_array AS SELECT array_agg(v)::%s[] AS v FROM %[1]s", table, native))
	q := d.Table(table + "_array")
	ct.Equal(t, native+"[]", q.Schema.Columns[0].Type, column.ListOf(elem))
	var got []string
	ct.Must(d.Read(t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns}, func(batch column.Batch) error {
		for elems, i := batch[0].Elems, 0; i < elems.Len; i++ {
			if got = append(got, ct.Null); !elems.IsNull(i) {
				got[i] = string(elems.Format(nil, i))
			}
		}
		return nil
	}))
	ct.Equal(t, native+"[]", got, want)
	ct.Equal(t, native+"[] as text", d.Rows(q, sdk.Text("v")), d.exec("SELECT v FROM "+table+"_array"))
}

func TestOverrides(t *testing.T) {
	d := newDatabase(t, newServer, "")
	const id = "5b6c7d8e-9fa0-41b2-83c4-d5e6f708192a"
	digits := strings.ReplaceAll(id, "-", "")
	for _, c := range [][3]string{
		{"true", "int2", "1"},
		{"false", "decimal(3,1)", "0.0"},
		{"1", "bool", "true"},
		{"7::int8", "int2", "7"},
		{"1.5::numeric", "decimal(20,3)", "1.500"},
		{"1.5::numeric(4,2)", "float8", "1.5"},
		{"0.1::float4", "float8", "0.10000000149011612"},
		{"'" + id + "'::uuid", "binary", digits},
		{"'" + id + "'::text", "uuid", id},
		{`'\x` + digits + "'::bytea", "uuid", id},
		{"'" + id + "'::bytea", "uuid", id},
		{"'[1]'::bytea", "json", "[1]"},
		{"'[1]'::text", "json", "[1]"},
		{"'é'::text", "binary", "c3a9"},
		{"'[1]'::jsonb", "binary", "5b315d"},
		{"'2020-01-02 03:04'::timestamp", "timestamp_tz", "2020-01-02T03:04:00.000000Z"},
		{"'2020-01-02 03:04+01'::timestamptz", "timestamp_ns", "2020-01-02T02:04:00.000000000"},
		{"'2020-01-02'::date", "timestamp", "2020-01-02T00:00:00.000000"},
	} {
		field := sdk.Column{Name: "v", Type: ct.Must(column.ParseOverride(c[1]))}
		ct.Equal(t, c[0]+" as "+c[1], d.Rows(d.Query("SELECT "+c[0]+" AS v"), field), []string{c[2]})
	}
}

func TestValuesThatDoNotFit(t *testing.T) {
	d := newDatabase(t, newServer, "")
	for _, c := range []struct{ value, cast, nulled, clamped string }{
		{"NaN", "numeric(5,2)", ct.Null, ct.Null},
		{"infinity", "date", ct.Null, "9999-12-31"},
		{"-infinity", "date", ct.Null, "0001-01-01"},
		{"infinity", "timestamp", ct.Null, "9999-12-31T23:59:59.999999"},
		{"-infinity", "timestamptz", ct.Null, "0001-01-01T00:00:00.000000Z"},
		{"294276-12-31 23:59:59.999999", "timestamp", ct.Null, "9999-12-31T23:59:59.999999"},
		{"24:00:00", "time", ct.Null, "23:59:59.999999"},
		{"{{1,2},{3,NULL}}", "int[]", ct.Null, ct.Null},
		{"{{::1},{::2}}", "inet[]", ct.Null, ct.Null},
		{"{infinity}", "date[]", "[null]", `["9999-12-31"]`},
	} {
		q := d.Query(fmt.Sprintf("SELECT 7 AS id, '%s'::%s AS v, repeat('x', 20) AS pad", c.value, c.cast))
		fields := q.Schema.Columns
		_, _, err := d.TryRows(q, client.ReadOptions{})
		ct.FailsWith(t, err, fail.Refused, "RIVET_SOURCE_VALUE_UNREPRESENTABLE", strings.Trim(c.value, "{}"), `id = "7"`)
		for policy, want := range map[pluginv1.Unfit]string{pluginv1.Unfit_UNFIT_NULL: c.nulled, pluginv1.Unfit_UNFIT_CLAMP: c.clamped} {
			rows, end, err := d.TryRows(q, client.ReadOptions{Fields: []sdk.Column{fields[1], fields[0]}, OnUnfit: policy})
			ct.Equal(t, c.value, []any{rows, end.GetUnfit()["v"], err}, []any{[]string{want + "|7"}, 1, nil})
		}
		ct.Equal(t, c.value+" as text", d.Rows(q, sdk.Text("v")), []string{c.value})
	}
}

func TestEncodings(t *testing.T) {
	latin := newDatabase(t, newServer, "TEMPLATE template0 ENCODING LATIN1 LOCALE 'C'")
	ct.Equal(t, "LATIN1", latin.Rows(latin.Query(`SELECT E'\xe9'::text AS a, ARRAY['é'] AS b, '"é"'::json AS c`)), []string{`é|["é"]|"é"`})

	for _, server := range []string{newServer, pooler} {
		d := newDatabase(t, server, "TEMPLATE template0 ENCODING SQL_ASCII LOCALE 'C'")
		d.exec(`CREATE TABLE t (id int PRIMARY KEY, v text, list text[], doc json);
			INSERT INTO t VALUES (1, 'é', '{é}', '"é"'), (2, E'\xe9', ARRAY[E'\xe9'], E'"\xe9"')`)
		q := d.Table("t")
		_, _, err := d.TryRows(q, client.ReadOptions{})
		ct.FailsWith(t, err, fail.Refused, `"\xe9"`, `id = "2"`, "binary")
		rows, _, err := d.TryRows(q, client.ReadOptions{OnUnfit: pluginv1.Unfit_UNFIT_NULL})
		ct.Equal(t, "nulled", []any{rows, err}, []any{[]string{`1|é|["é"]|"é"`, "2|<null>|[null]|<null>"}, nil})
		ct.Equal(t, "as binary", d.Rows(q, sdk.Of("v", column.Binary)), []string{"c3a9", "e9"})
	}
}
