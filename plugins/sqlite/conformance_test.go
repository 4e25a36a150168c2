package main

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/rivet-export/rivet/sdk/conformance"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/model"
)

var binary string

func TestMain(m *testing.M) { ct.Main(m, ".", &binary) }

// create makes test.db in a new directory, and keeps a writer's connection to it.
func create(t *testing.T, script string) (dir string, db *sql.DB) {
	t.Helper()
	dir = t.TempDir()
	db, err := sql.Open("sqlite", filepath.Join(dir, "test.db")+"?_synchronous=off")
	if err != nil {
		t.Fatal(err)
	}
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	execute(t, db, script)
	return dir, db
}

func execute(t *testing.T, db *sql.DB, script string) {
	t.Helper()
	if _, err := db.Exec(script); err != nil {
		t.Fatal(err)
	}
}

const (
	endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
	// The first row comes at once: after that, the driver would not interrupt the query.
	slowQuery = endless + "SELECT i FROM n WHERE i = 1"
)

const conformanceScript = `
CREATE TABLE types (id INTEGER PRIMARY KEY, big BIGINT, r REAL, b BOOLEAN, d DECIMAL(10,2), n NUMERIC, day DATE, clock TIME,
	at DATETIME, instant TIMESTAMPTZ, t VARCHAR(9), bytes BLOB, j JSON, u UUID, loose);
INSERT INTO types VALUES
	(1, 9223372036854775807, 0.1, 1, 12.3, 7, '2024-02-29', '23:59:59.5', '2024-02-29 01:02:03', '2024-02-29T01:02:03.000004+02:00',
		'é' || char(0) || '''', x'00ff', '{"a": 1}', '123e4567-e89b-12d3-a456-426614174000', 1234567.0),
	(2, -9223372036854775808, -9e999, 0, -99999999.99, 0.30000000000000004, '0001-01-01', '00:00', '9999-12-31', '1969-12-31 23:59:59Z',
		'', x'', '7', x'123e4567e89b12d3a456426614174000', '007');
INSERT INTO types (id) VALUES (3);
CREATE TABLE empty (id INTEGER, name TEXT);
CREATE TABLE large (id INTEGER PRIMARY KEY, tied INT, name TEXT COLLATE NOCASE NOT NULL, price DECIMAL(9,2), r REAL,
	created TIMESTAMP NOT NULL, updated TIMESTAMP, day DATE, loose, raw BLOB, filler TEXT);
` + endless + `INSERT INTO large SELECT i * 3 - 500, nullif(i % 40, 7), iif(i % 2, 'A', 'a') || (i % 97), i * 37 % 1000 / 100.0, i * 7 % 300 / 7.0,
	CASE i % 4
		WHEN 0 THEN datetime(i % 900 * 600, 'unixepoch')
		WHEN 1 THEN strftime('%FT%T.000', i % 900 * 600, 'unixepoch') || (i % 3) || 'Z'
		WHEN 2 THEN datetime(i % 900 * 600, 'unixepoch') || '+05:30'
		ELSE strftime('%FT%R', i % 900 * 600, 'unixepoch') END,
	iif(i % 3, NULL, datetime(i * 100, 'unixepoch')), iif(i % 11, date(i * 9000, 'unixepoch'), NULL),
	CASE i % 6 WHEN 0 THEN i WHEN 1 THEN i / 8.0 WHEN 2 THEN '' || i WHEN 3 THEN 'x''' || i || '''' WHEN 4 THEN CAST(i AS BLOB) END,
	CAST(i % 500 AS BLOB), printf('%.1300c', 'x')
FROM n LIMIT 3000;`

func TestConformance(t *testing.T) {
	dir, _ := create(t, conformanceScript)
	key := func(columns ...string) model.Key { return model.Key{Columns: columns} }
	values := func(first, second string) []any { return []any{first, second, nil} }
	const uuid = "123e4567-e89b-12d3-a456-426614174000"
	ct.Run(t, binary, conformance.Fixture{
		Name: "sqlite", Dir: dir, Source: conformance.Source{URL: "sqlite:test.db"},
		Types: &conformance.Types{Relation: conformance.Relation{Table: "types"}, Columns: []conformance.Column{
			{Name: "id", Type: "int8", Values: []any{"1", "2", "3"}},
			{Name: "big", Type: "int8", Values: values("9223372036854775807", "-9223372036854775808")},
			{Name: "r", Type: "float8", Values: values("0.1", "-inf")},
			{Name: "b", Type: "bool", Values: values("true", "false")},
			{Name: "d", Type: "decimal(10,2)", Values: values("12.30", "-99999999.99")},
			{Name: "n", Type: "text", Values: values("7", "0.30000000000000004")},
			{Name: "day", Type: "date", Values: values("2024-02-29", "0001-01-01")},
			{Name: "clock", Type: "time", Values: values("23:59:59.500000", "00:00:00.000000")},
			{
				Name: "at", Type: "timestamp", Values: values("2024-02-29T01:02:03.000000", "9999-12-31T00:00:00.000000"),
				Text: values("2024-02-29 01:02:03", "9999-12-31"),
			},
			{Name: "instant", Type: "timestamp_tz", Values: values("2024-02-28T23:02:03.000004Z", "1969-12-31T23:59:59.000000Z")},
			{Name: "t", Type: "text", Values: values("é\x00'", "")},
			{Name: "bytes", Type: "binary", Values: values("00ff", ""), Text: values("00ff", "")},
			{Name: "j", Type: "json", Values: values(`{"a": 1}`, "7")},
			{Name: "u", Type: "uuid", Values: values(uuid, uuid)},
			{Name: "loose", Type: "text", Values: values("1234567.0", "007")},
		}},
		Empty: &conformance.Relation{Table: "empty"},
		Large: &conformance.Large{Relation: conformance.Relation{Table: "large"}, Rows: 3000, Keys: []model.Key{
			key("id"), key("tied"), key("name"), key("price"), key("r"), key("created"), key("day"), key("loose"), key("raw"),
			key("name", "created", "id"), {Columns: []string{"updated", "created"}, Coalesce: true}, {Columns: []string{"updated", "day"}, Coalesce: true},
		}},
		Bulk:     &conformance.Relation{SQL: endless + "SELECT i, hex(zeroblob(2000)) AS filler FROM n"},
		Failing:  &conformance.Relation{SQL: "SELECT abs(big) FROM types"},
		Slow:     &conformance.Slow{Relation: conformance.Relation{SQL: slowQuery}, TimesOut: true},
		Rejected: &conformance.Source{URL: "sqlite:missing.db"},
	})
}
