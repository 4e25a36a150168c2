package main

import (
	"fmt"
	"testing"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/conformance"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

const conformanceTables = `CREATE TABLE types (id int PRIMARY KEY, price numeric(10,2), at timestamptz, name text, tags text[]);
	INSERT INTO types VALUES (1, -12.3, '2024-02-29 01:02:03.000004+02', 'é', '{a,NULL}'), (2, NULL, NULL, NULL, NULL);
	CREATE TABLE empty (id int, name text);
	CREATE TABLE large AS SELECT i::int8 * 3 - 500 AS id, nullif(i % 40, 7) AS tied, 'name ' || i % 97 AS name, md5(i::text)::uuid AS ref,
		(i * 37 % 1000 / 100.0)::numeric(9,2) AS price, timestamptz '1969-12-31Z' + i % 900 * interval '600.5 s' AS created,
		CASE i % 3 WHEN 0 THEN timestamptz '1969-12-31Z' + i * interval '100 s' END AS updated, date '1969-01-01' + i / 9 AS day,
		repeat('x', 1300) AS filler
	FROM generate_series(1, 3000) i;
	ALTER TABLE large ADD PRIMARY KEY (id)`

func TestConformance(t *testing.T) {
	onEachServer(t, func(t *testing.T, d *database) {
		d.exec(conformanceTables)
		key := func(columns ...string) sdk.Key { return sdk.Key{Columns: columns} }
		ct.Run(t, binary, ct.OnServer(d.url, conformance.Fixture{
			Name: "postgres",
			Types: &conformance.Types{Relation: conformance.Relation{Table: "types"}, Columns: []conformance.Column{
				{Name: "id", Type: "int4", Values: []any{"1", "2"}},
				{Name: "price", Type: "decimal(10,2)", Values: []any{"-12.30", nil}},
				{Name: "at", Type: "timestamp_tz", Values: []any{"2024-02-28T23:02:03.000004Z", nil}},
				{Name: "name", Type: "text", Values: []any{"é", nil}},
				{Name: "tags", Type: "list<text>", Values: []any{`["a",null]`, nil}, Text: []any{"{a,NULL}", nil}},
			}},
			Empty: &conformance.Relation{Table: "empty"},
			Large: &conformance.Large{Relation: conformance.Relation{Table: "large"}, Rows: 3000, Keys: []sdk.Key{
				key("id"), key("tied"), key("name"), key("ref"), key("price"), key("created"), key("day"), key("name", "created", "id"),
				{Columns: []string{"updated", "created"}, Coalesce: true}, {Columns: []string{"updated", "day"}, Coalesce: true},
			}},
			Bulk:    &conformance.Relation{SQL: "SELECT generate_series(1, 1000000000) AS i, repeat('x', 4000) AS filler"},
			Failing: &conformance.Relation{SQL: "SELECT 1 / (id - 2) AS ratio FROM types"},
			Slow: &conformance.Slow{
				Relation: conformance.Relation{SQL: "SELECT pg_sleep(600)::text AS nap"}, TimesOut: true,
				Running: &conformance.Relation{SQL: fmt.Sprintf("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = '%s'", d.url.Path[1:])},
			},
		}))
	})
}
