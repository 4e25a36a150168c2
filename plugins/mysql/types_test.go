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

// valuesOf makes a table of one column, v, with a row for each literal.
func (d *database) valuesOf(native, literals string) string {
	d.t.Helper()
	name := ct.UniqueName()
	d.exec(fmt.Sprintf("CREATE TABLE %s (v %s); INSERT INTO %[1]s VALUES (%[3]s)", name, native, strings.ReplaceAll(literals, "; ", "), (")))
	return name
}

func TestTypes(t *testing.T) {
	nines := strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)
	cases := []struct{ native, literals, rivet, want string }{
		{"bool", "0; 1; NULL", "bool", "false; true; <null>"},
		{"bit(1)", "0; 1", "bool", "false; true"},
		{"tinyint", "-128; 127", "int2", "-128; 127"},
		{"tinyint unsigned", "255", "int2", "255"},
		{"tinyint(1) unsigned", "9", "int2", "9"},
		{"smallint", "-32768; 32767", "int2", "-32768; 32767"},
		{"year", "0; 1901; 2155", "int2", "0; 1901; 2155"},
		{"smallint unsigned", "65535", "int4", "65535"},
		{"mediumint", "-8388608; 8388607", "int4", "-8388608; 8388607"},
		{"int(1)", "-2147483648", "int4", "-2147483648"},
		{"mediumint unsigned", "16777215", "int8", "16777215"},
		{"int unsigned", "4294967295", "int8", "4294967295"},
		{"int(6) zerofill", "42", "int8", "42"},
		{"bigint", "-9223372036854775808", "int8", "-9223372036854775808"},
		{"bit(12)", "0; 258; 4095", "int8", "0; 258; 4095"},
		{"bigint unsigned", "18446744073709551615", "uint8", "18446744073709551615"},
		{"float", "1234567; 0.1", "float4", "1234567; 0.1"},
		{"double", "0.30000000000000004e0", "float8", "0.30000000000000004"},
		{"decimal(5,5)", "-0.99999; 0", "decimal(5,5)", "-0.99999; 0.00000"},
		{"decimal(19,0)", "-9999999999999999999; 7", "decimal(19,0)", "-9999999999999999999; 7"},
		{"decimal(8,2) zerofill", "1.5", "decimal(8,2)", "1.50"},
		{"decimal(65,30)", "-" + nines, "decimal(65,30)", "-" + nines},
		{"date", "'0000-03-01'; '0001-01-01'; '1969-12-31'; '2000-02-29'; '9999-12-31'", "date", "0000-03-01; 0001-01-01; 1969-12-31; 2000-02-29; 9999-12-31"},
		{"time(6)", "'00:00'; '01:02:03'; '23:59:59.999999'", "time", "00:00:00.000000; 01:02:03.000000; 23:59:59.999999"},
		{"datetime(6)", "'1000-01-01'; '9999-12-31 23:59:59.999999'", "timestamp", "1000-01-01T00:00:00.000000; 9999-12-31T23:59:59.999999"},
		{"timestamp NULL", "'1970-01-01 00:00:01'; '2038-01-19 03:14:07'", "timestamp_tz", "1970-01-01T00:00:01.000000Z; 2038-01-19T03:14:07.000000Z"},
		{"text", "''; 'NULL'; ' a '; 'a\\0b'; '🦊'", "text", "; NULL;  a ; a\x00b; 🦊"},
		{"varchar(300) COLLATE utf8mb4_bin", "repeat('é', 300)", "text", strings.Repeat("é", 300)},
		{"char(9) CHARACTER SET latin1", "'€5 ñ'", "text", "€5 ñ"},
		{"longtext COLLATE utf8mb4_bin", "'{'", "text", "{"},
		{"binary(3)", "x'ff'", "binary", "ff0000"},
		{"blob", "x''; x'c328'", "binary", "; c328"},
		{"json", `'{"a": [1, "é"]}'; 'null'`, "json", `{"a": [1, "é"]}; null`},
		{"enum('b', 'a')", "'a'; 'none'", "enum", "a; "},
		{"set('b', 'a')", "'a,b'; ''", "enum", "b,a; "},
		{"point", "point(1, 2)", "text", "000000000101000000000000000000f03f0000000000000040"},
	}
	onEachServer(t, func(t *testing.T, d *database) {
		for _, c := range cases {
			table := d.valuesOf(c.native, c.literals)
			for _, q := range []sdk.Query{d.Table(table), d.Query("SELECT v AS renamed FROM " + table + " AS aliased")} {
				ct.Equal(t, c.native+" in "+q.SQL, q.Schema.Columns[0].Type.String(), c.rivet)
				ct.Equal(t, c.native+" in "+q.SQL, strings.Join(d.Rows(q), "; "), c.want)
			}
		}
	})
}

func TestOverrides(t *testing.T) {
	cases := []struct{ native, literal, override, want string }{
		{"bool", "-2", "int2", "-2"},
		{"bit(1)", "1", "int4", "1"},
		{"int", "-7", "int8", "-7"},
		{"int", "-7", "decimal(5,2)", "-7.00"},
		{"bigint unsigned", "18446744073709551615", "decimal(20,0)", "18446744073709551615"},
		{"decimal(6,2)", "1.5", "decimal(9,4)", "1.5000"},
		{"decimal(6,2)", "150", "decimal(9,0)", "150"},
		{"float", "0.1", "float8", "0.10000000149011612"},
		{"float", "8388607.5", "text", "8388607.5"},
		{"int(6) zerofill", "42", "text", "000042"},
		{"year", "0", "text", "0000"},
		{"datetime(3)", "'2024-01-02 03:04:05.1'", "text", "2024-01-02 03:04:05.100"},
		{"datetime", "'2024-01-02 03:04:00'", "text", "2024-01-02 03:04:00"},
		{"datetime", "'2024-01-02 03:04:05'", "timestamp_tz", "2024-01-02T03:04:05.000000Z"},
		{"date", "'2024-01-02'", "timestamp", "2024-01-02T00:00:00.000000"},
		{"binary(16)", "x'000102030405060708090a0b0c0d0e0f'", "uuid", "00010203-0405-0607-0809-0a0b0c0d0e0f"},
		{"char(36)", "'00010203-0405-0607-0809-0A0B0C0D0E0F'", "uuid", "00010203-0405-0607-0809-0a0b0c0d0e0f"},
		{"blob", "x'ff00'", "text", "ff00"},
		{"text", "'é'", "binary", "c3a9"},
		{"json", `'[1]'`, "text", "[1]"},
		{"point", "point(1, 2)", "binary", "000000000101000000000000000000f03f0000000000000040"},
	}
	onEachServer(t, func(t *testing.T, d *database) {
		for _, c := range cases {
			field := sdk.Column{Name: "v", Type: ct.Must(column.ParseOverride(c.override))}
			ct.Equal(t, c.native+" as "+c.override, d.Rows(d.Table(d.valuesOf(c.native, c.literal)), field), []string{c.want})
		}
	})
}

func TestValuesThatDoNotFit(t *testing.T) {
	cases := []struct{ native, literal, text, clamped string }{
		{"bool", "2", "2", "true"},
		{"bit(64)", "18446744073709551615", "18446744073709551615", "9223372036854775807"},
		{"date", "'0000-00-00'", "0000-00-00", "0001-01-01"},
		{"date", "'2023-02-29'", "2023-02-29", ct.Null},
		{"datetime", "'2024-05-00 01:02:03'", "2024-05-00 01:02:03", ct.Null},
		{"timestamp NULL", "0", "0000-00-00 00:00:00", "0001-01-01T00:00:00.000000Z"},
		{"time", "'24:00:00'", "24:00:00", "23:59:59.999999"},
		{"time(2)", "'-838:59:58.5'", "-838:59:58.50", "00:00:00.000000"},
	}
	onEachServer(t, func(t *testing.T, d *database) {
		for _, c := range cases {
			q := d.Table(d.valuesOf(c.native, c.literal))
			_, _, err := d.TryRows(q, client.ReadOptions{})
			ct.FailsWith(t, err, fail.Refused, "RIVET_SOURCE_VALUE_UNREPRESENTABLE", `"v"`, c.text)
			ct.Equal(t, c.native+" as text", d.Rows(q, sdk.Text("v")), []string{c.text})
			rows, end, _ := d.TryRows(q, client.ReadOptions{OnUnfit: pluginv1.Unfit_UNFIT_CLAMP})
			ct.Equal(t, c.native+" clamped", []any{rows, end.GetUnfit()["v"]}, []any{[]string{c.clamped}, 1})
		}
		if d.mariaDB { // MySQL stores no surrogates
			surrogate := d.Table(d.valuesOf("text", "x'eda080'"))
			_, _, err := d.TryRows(surrogate, client.ReadOptions{})
			ct.FailsWith(t, err, fail.Refused, "binary")
			ct.Equal(t, "a surrogate", d.Rows(surrogate, sdk.Of("v", column.Binary)), []string{"eda080"})
		}
		_, _, err := d.TryRows(d.Table(d.valuesOf("text", "'{'")), client.ReadOptions{Fields: []sdk.Column{sdk.Of("v", column.JSON)}})
		ct.FailsWith(t, err, fail.Refused, "json")
	})
}

func TestExpressions(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		table := d.valuesOf("decimal(5,2)", "999.99; 999.99")
		q := d.Query("SELECT count(*) AS n, sum(v) AS total, max(v) / 4 AS part, NULL AS nothing, 'é' AS word, 1 AS one, CAST(1 AS UNSIGNED) << 63 AS big FROM " + table)
		ct.Equal(t, "the row", d.Rows(q), []string{"2|1999.98|249.997500|<null>|é|1|9223372036854775808"})
	})
}

func TestRowsLongerThanAPacket(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		// The first fills a packet exactly, with the row's header and the value's length.
		for _, size := range []int{1<<24 - 1 - 2 - 4, 20 << 20} {
			q := d.Query(fmt.Sprintf("SELECT repeat('x', %d) AS v", size))
			if rows := d.Rows(q); len(rows) != 1 || rows[0] != strings.Repeat("x", size) {
				t.Errorf("a value of %d bytes was altered", size)
			}
			_, _, err := d.TryRows(q, client.ReadOptions{MaxValueBytes: 1 << 20})
			ct.FailsWith(t, err, fail.Permanent, "RIVET_VALUE_TOO_LARGE", fmt.Sprint(size))
		}
	})
}
