package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rivet-export/rivet/sdk"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

var byV = sdk.Key{Columns: []string{"v"}}

// keyed makes a table whose column n numbers the literals of column v, and stores them out of order.
func (d *database) keyed(definition, literals string) (table string, positions []string) {
	d.t.Helper()
	var rows []string
	for n, literal := range strings.Split(literals, "; ") {
		positions = append(positions, strconv.Itoa(n))
		rows = slices.Insert(rows, len(rows)/2, fmt.Sprintf("(%d, %s)", n, literal))
	}
	table = ct.UniqueName()
	d.exec(fmt.Sprintf("CREATE TABLE %s (n bigint, v %s); INSERT INTO %[1]s VALUES %[3]s", table, definition, strings.Join(rows, ", ")))
	return table, positions
}

// walk reads q one key at a time, from the lowest, and then the rows with no key.
func (d *database) walk(q sdk.Query) (rows []string) {
	d.t.Helper()
	seek := func(r sdk.Range, descending bool) []string {
		key, err := d.Seek(d.t.Context(), q.Within(r), 0, descending)
		if err != nil {
			d.t.Fatal(err)
		}
		return key
	}
	rest := sdk.Range{Key: byV, Upper: &sdk.Bound{Values: seek(sdk.Range{Key: byV}, true), Inclusive: true}}
	for key := seek(rest, false); key != nil && len(rows) < 100; key = seek(rest, false) {
		at := &sdk.Bound{Values: key, Inclusive: true}
		page := d.Rows(q.Within(sdk.Range{Key: byV, Lower: at, Upper: at}), sdk.Int64("n"))
		rows, rest.Lower = append(rows, strings.Join(page, "+")), &sdk.Bound{Values: key}
	}
	return append(rows, d.Rows(q.Within(sdk.Range{Key: byV, Nulls: sdk.OnlyNulls}), sdk.Int64("n"))...)
}

func TestKeysAreComparedAsTheyAreSorted(t *testing.T) {
	var members []string
	for i := range 64 {
		members = append(members, fmt.Sprintf("'m%d'", i))
	}
	long := func(end string) string { return "concat(repeat('x', 9000), '" + end + "')" }
	// Each list is in the server's order.
	cases := []struct{ native, literals, index string }{
		{"varchar(9) COLLATE utf8mb4_general_ci", `''; '10'; '9'; 'acorn'; 'Birch'; 'élan'; 'Fern'; 'o''ha\\'; '_x'; NULL`, "v"},
		{"varchar(9) COLLATE utf8mb4_bin", "'B'; 'a'; 'é'; '🦊'", "v"},
		{"varchar(9) CHARACTER SET latin1", "'a'; 'Z'; 'å'; 'ö'", "v"},
		{"text", long("a") + "; " + long("b") + "; " + long("c") + "; " + long("d"), "v(10)"},
		{"varbinary(4)", "x''; x'00'; x'0000'; x'41'; x'61'; x'c328'; x'ff'", "v"},
		{"binary(2)", "x'00'; x'0020'; x'ff'", "v"},
		{"bigint unsigned", "0; 9223372036854775807; 9223372036854775808; 18446744073709551614; 18446744073709551615", "v"},
		{"bigint", "-9223372036854775808; -9223372036854775807; 9007199254740992; 9007199254740993", "v"},
		{"int(5) zerofill", "8; 10", "v"},
		{"bool", "-1; 0; 1; 2", "v"},
		{"bit(64)", "0; 1; 48; 18446744073709551614; 18446744073709551615", "v"},
		{"decimal(65,30)", "-1; 0.000000000000000000000000000001; 99999999999999999999999999999999999.1; 99999999999999999999999999999999999.2", "v"},
		{"decimal(65,0)", strings.Repeat("9", 64) + "8; " + strings.Repeat("9", 65), "v"},
		{"float", "-3e38; 0.1; 0.10000001; 1234567; 1234568", "v"},
		{"float(9,2)", "0.1; 0.11; 12345.67", "v"},
		{"double", "1e-300; 0.3e0; 0.30000000000000004e0; 1.7976931348623157e308", "v"},
		{"enum('z', '3', 'a', '1')", "'none'; 'z'; '3'; 'a'; '1'; NULL", "v"},
		{"set(" + strings.Join(members, ",") + ")", "''; 'm2'; 'm10'; 'm63'; 'm0,m63'", "v"},
		{"year", "0; 1901; 2000; 2155", "v"},
		{"time(6)", "'-838:00:00'; '-00:00:00.000001'; '09:00'; '100:00:00'", "v"},
		{"date NOT NULL", "'0000-00-00'; '0000-01-01'; '2023-00-00'; '2023-02-28'; '2023-02-30'; '2023-03-01'", "v"},
		{"datetime(3) NOT NULL", "0; '2023-02-00 01:00:00.001'; '2023-02-00 01:00:00.002'; '2023-02-01'; '9999-12-31 23:59:59.999'", "v"},
		{"timestamp(6) NULL", "0; '1970-01-01 00:00:01'; '2024-01-01 00:00:00.000001'; '2038-01-19 03:14:07'; NULL", "v"},
		{"json", `'"a"'; '"b"'; '10'; '9'`, "n"},
		{"point", "point(0, 0); point(1, 0)", "n"},
	}
	onEachServer(t, func(t *testing.T, d *database) {
		for _, c := range cases {
			table, want := d.keyed(c.native, c.literals)
			ct.Equal(t, c.native, d.walk(d.Table(table)), want)
			d.exec(fmt.Sprintf("ALTER TABLE %s ADD INDEX (%s)", table, c.index))
			ct.Equal(t, c.native+" with an index", d.walk(d.Table(table)), want)
			ct.Equal(t, c.native+" in a query", d.walk(d.Query("SELECT * FROM "+table)), want)
		}
		if d.mariaDB {
			table, want := d.keyed("inet6, KEY (v)", "'::9'; '::10'; '1::'")
			ct.Equal(t, "inet6", d.walk(d.Table(table)), want)
			table, want = d.keyed("uuid, KEY (v)", "'ffffffff-0000-1000-8000-000000000001'; '00000000-0000-1000-8000-000000000002'")
			ct.Equal(t, "uuid", d.walk(d.Table(table)), want)
		}
	})
}

// The host computes bounds that are in no row, and may be outside the column's type.
func TestComputedBoundsSplitTheRows(t *testing.T) {
	cases := []struct {
		native, literals string
		below            map[string]int64
	}{
		{"year", "0; 1999; 2060", map[string]int64{"-5": 0, "50": 1, "99": 1, "1000": 1, "2000": 2, "30000": 3}},
		{"int unsigned", "0; 4294967295", map[string]int64{"-1": 0, "1": 1, "4294967296": 2}},
		{"decimal(3,1)", "-1.5; 99.9", map[string]int64{"-1.55": 0, "-1.45": 1, "1000": 2}},
		{"date", "0; '2024-01-01'; '2024-01-02'", map[string]int64{"-0001-01-01": 0, "0000-02-29": 1, "2024-01-01T00:00:01": 2, "10000-01-01": 3}},
		{"timestamp NULL", "0; '2024-01-01'", map[string]int64{"1960-01-01T00:00:00Z": 1, "2024-01-01T00:00:00Z": 1, "2024-01-01T00:00:00.000001Z": 2, "2150-01-01T00:00:00Z": 2}},
	}
	onEachServer(t, func(t *testing.T, d *database) {
		for _, c := range cases {
			for _, index := range []string{"", ", KEY (v)"} {
				table, all := d.keyed(c.native+index, c.literals)
				q := d.Table(table)
				for value, want := range c.below {
					below := ct.Must(d.Count(t.Context(), q.Within(sdk.Range{Key: byV, Upper: &sdk.Bound{Values: []string{value}}})))
					rest := d.Rows(q.Within(sdk.Range{Key: byV, Lower: &sdk.Bound{Values: []string{value}, Inclusive: true}}), sdk.Int64("n"))
					ct.Equal(t, c.native+index+" at "+value, []any{below, len(rest)}, []any{want, len(all) - int(want)})
				}
			}
		}
	})
}

func TestPagesUseTheIndex(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(`CREATE TABLE t (id bigint unsigned, size enum('s', 'm', 'l'), name varchar(9) CHARACTER SET latin1, ref binary(16), at timestamp NULL,
				price decimal(9,2), tenant int, filler int, PRIMARY KEY (size, id), KEY (tenant, name, at), KEY (id), KEY (name), KEY (ref), KEY (at), KEY (price));
			INSERT INTO t SELECT i, 1 + i % 3, i, unhex(md5(i)), from_unixtime(i), i, i % 2, i FROM ` + numbers(5000) + "; ANALYZE TABLE t")
		q := d.Table("t")
		rowsRead := func() (sum int) {
			for _, variable := range []string{"Handler_read_next", "Handler_read_rnd_next"} {
				var count int
				if err := d.admin.QueryRowContext(t.Context(), "SHOW GLOBAL STATUS LIKE '"+variable+"'").Scan(new(string), &count); err != nil {
					t.Fatal(err)
				}
				sum += count
			}
			return sum
		}
		for _, columns := range [][]string{{"size", "id"}, {"tenant", "name", "at"}, {"id"}, {"name"}, {"ref"}, {"at"}, {"price"}} {
			page := sdk.Range{Key: sdk.Key{Columns: columns}}
			page.Lower = &sdk.Bound{Values: ct.Must(d.Seek(t.Context(), q.Within(page), 3000, false))}
			before := rowsRead()
			page.Upper = &sdk.Bound{Values: ct.Must(d.Seek(t.Context(), q.Within(page), 9, false)), Inclusive: true}
			ct.Equal(t, "the rows of a page", len(d.Rows(q.Within(page))), 10)
			// SHOW STATUS itself reads several hundred.
			if read := rowsRead() - before; read > 1200 {
				t.Errorf("a page of 10 by %v made the server read %d rows", columns, read)
			}
		}
	})
}

func TestKeysWithNoOrderAreRefused(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		table, _ := d.keyed("text", "x'eda080'")
		q := d.Table(table)
		if d.mariaDB { // MySQL stores no surrogates
			_, err := d.Seek(t.Context(), q.Within(sdk.Range{Key: byV}), 0, false)
			ct.FailsWith(t, err, fail.Refused, "not UTF-8")
		}
		_, err := d.Seek(t.Context(), q.Within(sdk.Range{Key: sdk.Key{Columns: []string{"n", "v"}, Coalesce: true}}), 0, false)
		ct.FailsWith(t, err, fail.Permanent, "no common order")
	})
}
