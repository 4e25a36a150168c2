package main

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/sqlslice"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

func describe(ctx context.Context, session *sqlsource.Session, q sdk.Query) (sdk.Schema, error) {
	if q.SQL == "" {
		table, err := sqlslice.ResolveTable(q.Table, func(_, _ sqlslice.Name) (tables []sqlslice.Table, err error) {
			t := sqlslice.Table{Namespace: "main"}
			list := sqlslice.Statement{SQL: "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"}
			err = session.Each(ctx, list, func() { tables = append(tables, t) }, &t.Name)
			return tables, err
		})
		if err != nil {
			return sdk.Schema{}, err
		}
		q.Schema.Namespace, q.Schema.Table = table.Namespace, table.Name
	}
	types, err := session.ColumnTypes(ctx, q)
	if err != nil {
		return sdk.Schema{}, err
	}
	schema := sdk.Schema{Namespace: q.Schema.Namespace, Table: q.Schema.Table}
	for _, t := range types {
		declared := strings.ToLower(t.DatabaseTypeName())
		schema.Columns = append(schema.Columns, sdk.Column{Name: t.Name(), Type: typeOf(declared), Native: declared})
	}
	if q.SQL != "" {
		return schema, nil
	}
	for _, add := range []func(context.Context, *sqlsource.Session, *sdk.Schema) error{addNotNull, addKeys, addEstimate} {
		if err := add(ctx, session, &schema); err != nil {
			return sdk.Schema{}, err
		}
	}
	return schema, nil
}

// addNotNull also adds the rowid's alias as a key. It is the primary key that has no index.
func addNotNull(ctx context.Context, session *sqlsource.Session, schema *sdk.Schema) error {
	const query = `SELECT name, "notnull", pk > 0
		AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
		AND EXISTS (SELECT 1 FROM sqlite_schema WHERE name = ?1 AND rootpage > 0)
		FROM pragma_table_xinfo(?1)`
	var name string
	var notNull, rowid bool
	return session.Each(ctx, sqlslice.Statement{SQL: query, Args: []any{schema.Table}}, func() {
		if i := column.Index(schema.Columns, name); i >= 0 {
			schema.Columns[i].NotNull = notNull || rowid
		}
		if rowid {
			schema.Keys = [][]string{{name}}
		}
	}, &name, &notNull, &rowid)
}

func addKeys(ctx context.Context, session *sqlsource.Session, schema *sdk.Schema) error {
	const query = `SELECT part.seqno, part.name FROM pragma_index_list(?1) AS list, pragma_index_info(list.name) AS part
		WHERE list."unique" AND NOT list.partial ORDER BY list.origin <> 'pk', list.name, part.seqno`
	var position int
	var name sql.NullString // NULL for an expression
	err := session.Each(ctx, sqlslice.Statement{SQL: query, Args: []any{schema.Table}}, func() {
		if position == 0 {
			schema.Keys = append(schema.Keys, nil)
		}
		last := &schema.Keys[len(schema.Keys)-1]
		*last = append(*last, name.String)
	}, &position, &name)
	schema.Keys = slices.DeleteFunc(schema.Keys, func(key []string) bool {
		return slices.ContainsFunc(key, func(name string) bool {
			i := column.Index(schema.Columns, name)
			return i < 0 || !schema.Columns[i].NotNull
		})
	})
	return err
}

// addEstimate uses what ANALYZE found, if it ever ran.
func addEstimate(ctx context.Context, session *sqlsource.Session, schema *sdk.Schema) error {
	var analyzed bool
	err := session.Each(ctx, sqlslice.Statement{SQL: "SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_stat1'"}, nil, &analyzed)
	if err != nil || !analyzed {
		return err
	}
	const query = "SELECT coalesce(max(CAST(stat AS INTEGER)), 0) FROM sqlite_stat1 WHERE tbl = ?1"
	return session.Each(ctx, sqlslice.Statement{SQL: query, Args: []any{schema.Table}}, nil, &schema.Rows)
}

// kinds is tried in order. SQLite's own rule, that any name holding "int" is an integer,
// would refuse every value of a point or an interval.
var kinds = []struct {
	declared *regexp.Regexp
	kind     column.Kind
}{
	{regexp.MustCompile(`\b(tiny|small|medium|big|u)?int(eger|\d+)?\b`), column.Int64},
	{regexp.MustCompile(`^(real|float\d*|double)\b`), column.Float64},
	{regexp.MustCompile(`^bool(ean)?$`), column.Bool},
	{regexp.MustCompile(`^((tiny|medium|long)?blob|(var)?binary|bytea)\b`), column.Binary},
	{regexp.MustCompile(`^date$`), column.Date},
	{regexp.MustCompile(`^time\s*(\(|$)`), column.Time},
	{regexp.MustCompile(`^(timestamptz\b|timestamp\b.*\bwith time zone)`), column.TimestampTZ},
	{regexp.MustCompile(`^(timestamp|datetime)\b`), column.Timestamp},
	{regexp.MustCompile(`^json$`), column.JSON},
	{regexp.MustCompile(`^uuid$`), column.UUID},
}

var wholeDecimal = regexp.MustCompile(`^((?:decimal|numeric)\s*\(\s*\d+\s*)\)$`)

// typeOf maps a declared type in lower case. Text holds any value, so it is the default.
func typeOf(declared string) column.Type {
	for _, k := range kinds {
		if k.declared.MatchString(declared) {
			return column.Type{Kind: k.kind}
		}
	}
	if t, err := column.ParseOverride(wholeDecimal.ReplaceAllString(declared, "$1,0)")); err == nil && t.Kind == column.Decimal {
		return t
	}
	return column.Type{Kind: column.Text}
}
