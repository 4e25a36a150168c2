package main

import (
	"crypto/md5"
	"fmt"
	"strings"
	"time"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/conformance"
)

var longText = strings.Repeat("añ😀", 3000)

// typeCases each give two stored values, and how they are exported if that differs.
var typeCases = []struct {
	native, rivet          string
	stored, exported, text []any
}{
	{native: "bit", rivet: "bool", stored: []any{"1", "0"}, exported: []any{"true", "false"}},
	{native: "tinyint", rivet: "int2", stored: []any{"0", "255"}},
	{native: "smallint", rivet: "int2", stored: []any{"-32768", "32767"}},
	{native: "int", rivet: "int4", stored: []any{"-2147483648", "2147483647"}},
	{native: "bigint", rivet: "int8", stored: []any{"-9223372036854775808", "9223372036854775807"}},
	{native: "real", rivet: "float4", stored: []any{"0.1", "-16777216"}, text: []any{"0.1", "-1.6777216e+07"}},
	{native: "float", rivet: "float8", stored: []any{"0.1", "-1.0000000000000002"}},
	{native: "decimal(38,10)", rivet: "decimal(38,10)", stored: []any{"-9999999999999999999999999999.9999999999", "0.0000000001"}},
	{native: "numeric(5,0)", rivet: "decimal(5,0)", stored: []any{"0", "99999"}},
	{native: "money", rivet: "decimal(19,4)", stored: []any{"-922337203685477.5808", "922337203685477.5807"}},
	{native: "smallmoney", rivet: "decimal(10,4)", stored: []any{"-214748.3648", "-0.0001"}},
	{native: "date", rivet: "date", stored: []any{"0001-01-01", "9999-12-31"}},
	{native: "time(7)", rivet: "time", stored: []any{"00:00:00.000001", "23:59:59.999999"}, text: []any{"00:00:00.0000010", "23:59:59.9999990"}},
	{native: "time(0)", rivet: "time", stored: []any{"00:00:00", "23:59:59"}, exported: []any{"00:00:00.000000", "23:59:59.000000"}},
	{
		native: "smalldatetime", rivet: "timestamp", stored: []any{"1900-01-01T00:00:00", "2079-06-06T23:59:00"},
		exported: []any{"1900-01-01T00:00:00.000000", "2079-06-06T23:59:00.000000"}, text: []any{"1900-01-01 00:00:00", "2079-06-06 23:59:00"},
	},
	{
		native: "datetime", rivet: "timestamp", stored: []any{"1753-01-01T00:00:00.003", "9999-12-31T23:59:59.997"},
		exported: []any{"1753-01-01T00:00:00.003000", "9999-12-31T23:59:59.997000"}, text: []any{"1753-01-01 00:00:00.003", "9999-12-31 23:59:59.997"},
	},
	{native: "datetime2(6)", rivet: "timestamp", stored: []any{"0001-01-01T00:00:00.000001", "9999-12-31T23:59:59.999999"}},
	{
		native: "datetime2(7)", rivet: "timestamp_ns", stored: []any{"1969-12-31T23:59:59.9999999", "2024-02-29T01:02:03.1234567"},
		exported: []any{"1969-12-31T23:59:59.999999900", "2024-02-29T01:02:03.123456700"},
	},
	{
		native: "datetimeoffset(3)", rivet: "timestamp_tz", stored: []any{"2024-02-29T01:02:03.004+14:00", "0001-01-01T00:00:00.001-00:30"},
		exported: []any{"2024-02-28T11:02:03.004000Z", "0001-01-01T00:30:00.001000Z"},
		text:     []any{"2024-02-29 01:02:03.004 +14:00", "0001-01-01 00:00:00.001 -00:30"},
	},
	{
		native: "datetimeoffset(7)", rivet: "timestamp_tz_ns", stored: []any{"2024-02-29T23:00:00.0000001-05:00", "1970-01-01T00:00:00.1234567Z"},
		exported: []any{"2024-03-01T04:00:00.000000100Z", "1970-01-01T00:00:00.123456700Z"},
	},
	{native: "char(4)", rivet: "text", stored: []any{"é€  ", "    "}},
	{native: "varchar(5000)", rivet: "text", stored: []any{"", strings.Repeat("é", 5000)}},
	{native: "varchar(max)", rivet: "text", stored: []any{"", strings.Repeat("œ", 9000)}},
	{native: "text", rivet: "text", stored: []any{"", "naïve"}},
	{native: "nchar(2)", rivet: "text", stored: []any{"😀", "日 "}},
	{native: "nvarchar(4000)", rivet: "text", stored: []any{"", strings.Repeat("日", 4000)}},
	{native: "nvarchar(max)", rivet: "text", stored: []any{"it's", longText}},
	{native: "ntext", rivet: "text", stored: []any{"", longText}},
	{native: "binary(2)", rivet: "binary", stored: []any{"0x0000", "0xff01"}, exported: []any{"0000", "ff01"}},
	{native: "varbinary(max)", rivet: "binary", stored: []any{"0x", "0x00ff"}, exported: []any{"", "00ff"}},
	{native: "image", rivet: "binary", stored: []any{"0x01", "0x00ff"}, exported: []any{"01", "00ff"}},
	{native: "uniqueidentifier", rivet: "uuid", stored: []any{"00112233-4455-6677-8899-aabbccddeeff", "ffffffff-0000-0000-0000-000000000001"}},
	{native: "xml", rivet: "text", stored: []any{`<a b="é">&lt;</a>`, "<a/>"}},
	{native: "hierarchyid", rivet: "text", stored: []any{"/", "/1/2.5/"}},
	{native: "geometry", rivet: "text", stored: []any{"POINT (1 2 3 4)", "LINESTRING (0 0, 1.5 1)"}},
	{native: "sql_variant", rivet: "text", stored: []any{"money:1.2345", "varbinary(2):0x00ff"}, exported: []any{"1.2345", "0x00FF"}},
	{native: "sql_variant", rivet: "text", stored: []any{"int:-7", "datetime:2024-02-29T01:02:03.007"}, exported: []any{"-7", "2024-02-29 01:02:03.007"}},
}

func typesFixture() (definition, *conformance.Types) {
	d := definition{name: "types", columns: []string{"id int"}, rows: [][]any{{"1"}, {"2"}, {"3"}}}
	want := &conformance.Types{
		Relation: conformance.Relation{Table: d.name},
		Columns:  []conformance.Column{{Name: "id", Type: "int4", Values: []any{"1", "2", "3"}}},
	}
	for i, c := range typeCases {
		name, _, _ := strings.Cut(c.native, "(")
		expected := conformance.Column{Name: fmt.Sprint(name, "_", i), Type: c.rivet, Values: []any{c.stored[0], c.stored[1], nil}}
		d.columns = append(d.columns, expected.Name+" "+c.native)
		for row, value := range expected.Values {
			d.rows[row] = append(d.rows[row], value)
		}
		copy(expected.Values, c.exported)
		if c.text != nil {
			expected.Text = []any{c.text[0], c.text[1], nil}
		}
		want.Columns = append(want.Columns, expected)
	}
	return d, want
}

var largeColumns = []string{
	"id bigint", "tied tinyint", "name varchar(20) NOT NULL", "title nvarchar(30)", "ref uniqueidentifier", "price decimal(9,2)", "cash money",
	"created datetime NOT NULL", "updated datetime2(7)", "seen datetimeoffset(7)", "minute smalldatetime", "day date", "clock time(6)",
	"ratio real", "flag bit", "tag varbinary(4)", "node hierarchyid", "filler varbinary(4000)",
}

func largeKeyColumns() (names []string) {
	for _, declared := range largeColumns[:len(largeColumns)-1] {
		names = append(names, strings.Fields(declared)[0])
	}
	return names
}

func largeFixture() (definition, *conformance.Large) {
	const rows = 1000
	d := definition{name: "large", columns: largeColumns}
	origin, filler := time.Date(1969, 12, 31, 23, 59, 0, 0, time.UTC), "0x"+strings.Repeat("ab", 3900)
	for i := range rows {
		after := func(step time.Duration, layout string) string {
			return origin.Add(time.Duration(i%300) * step).Format(layout)
		}
		unless := func(null bool, text string) any { return map[bool]any{false: text}[null] }
		id := md5.Sum(fmt.Append(nil, i))
		d.rows = append(d.rows, []any{
			fmt.Sprint(3*i - 500), unless(i%40 == 7, fmt.Sprint(i%40)), fmt.Sprint([]string{"", "né-", "NÉ-", "O'"}[i%4], i%97), unless(i%2 == 0, fmt.Sprint("題", i%50)),
			fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]), fmt.Sprintf("%d.%02d", i%9-4, i%100), fmt.Sprintf("%d.%04d", i%7-3, i),
			after(time.Second, "2006-01-02T15:04:05") + []string{".000", ".003", ".007", ".997"}[i%7%4],
			unless(i%3 > 0, after(time.Second+100, "2006-01-02T15:04:05.0000000")),
			after(time.Minute+300, "2006-01-02T15:04:05.0000000") + []string{"+02:00", "-01:30"}[i%7%2],
			after(time.Minute, "2006-01-02T15:04:05"), after(24*time.Hour, time.DateOnly), after(time.Second+time.Microsecond, "15:04:05.000000"),
			fmt.Sprintf("0.%d", i), fmt.Sprint(i % 2), fmt.Sprintf("0x%x01", id[:i%3]), fmt.Sprintf("/%d/", i%9), filler,
		})
	}
	large := &conformance.Large{Relation: conformance.Relation{Table: d.name}, Rows: rows, Keys: []sdk.Key{
		{Columns: []string{"name", "created", "id"}},
		{Columns: []string{"updated", "minute"}, Coalesce: true},
		{Columns: []string{"title", "name"}, Coalesce: true},
	}}
	for _, name := range largeKeyColumns() {
		large.Keys = append(large.Keys, keyOf(name))
	}
	return d, large
}
