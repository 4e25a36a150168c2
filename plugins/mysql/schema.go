package main

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/plugins/mysql/internal/decode"
	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/sqlslice"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

func (s *source) Schema(ctx context.Context, q sdk.Query) (schema sdk.Schema, err error) {
	describe := s.describeTable
	if q.SQL != "" {
		describe = s.describeQuery
	}
	err = s.inTransaction(ctx, q, func(c *session) error {
		schema, err = describe(ctx, c, q)
		return err
	})
	return schema, err
}

// columnsOf describes the result of sql, and does not run it.
func (c *session) columnsOf(ctx context.Context, sql string) (columns []wire.Column, err error) {
	err = c.prepared(ctx, sql, func(statement *wire.Statement, _ *sqlsource.FetchTimer) error {
		if columns = statement.Columns; statement.Params > 0 {
			return fail.Permanent.Errorf("the query has the placeholder ?").WithRemedy("write ${NAME} instead, and pass --param NAME=VALUE")
		}
		return nil
	})
	return columns, err
}

// fieldsOf describes exprs as a read of q would see them.
func (c *session) fieldsOf(ctx context.Context, q sdk.Query, exprs ...string) (fields []sdk.Column, err error) {
	q.Ranges = nil
	selected, err := c.Dialect.Select(q, exprs)
	if err != nil {
		return nil, err
	}
	columns, err := c.columnsOf(ctx, selected.SQL)
	for _, column := range columns {
		fields = append(fields, decode.Describe(column))
	}
	return fields, err
}

func (s *source) describeQuery(ctx context.Context, c *session, q sdk.Query) (schema sdk.Schema, err error) {
	if schema.Columns, err = c.fieldsOf(ctx, q, "*"); err != nil || !s.mariaDB {
		return schema, err
	}
	// A subquery hides where its columns come from.
	bare, err := s.dialect.Syntax.Expand(q.SQL, q.Params)
	if err != nil {
		return schema, err
	}
	columns, err := c.columnsOf(ctx, bare)
	if err != nil {
		return schema, err
	}
	return schema, c.markJSON(ctx, schema.Columns, func(i int) wire.Origin { return columns[i].Origin })
}

const (
	tablesSQL = `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE LOWER(CONVERT(TABLE_NAME USING utf8mb4)) = LOWER(?) AND `
	ofTable   = ` WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?`
	sizeSQL   = `SELECT TABLE_TYPE = 'VIEW', COALESCE(TABLE_ROWS, 0), COALESCE(AVG_ROW_LENGTH, 0) FROM information_schema.TABLES` + ofTable
	// Unlike SELECT *, this lists invisible columns.
	columnsSQL = `SELECT COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE = 'NO' FROM information_schema.COLUMNS` + ofTable + ` ORDER BY ORDINAL_POSITION`
	keysSQL    = `SELECT SEQ_IN_INDEX, COLUMN_NAME FROM information_schema.STATISTICS` + ofTable +
		` AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX`
)

func (s *source) findTable(ctx context.Context, c *session, written string) (sqlslice.Table, error) {
	if s.config.DBName == "" && !strings.Contains(written, ".") {
		return sqlslice.Table{}, fail.Permanent.Errorf("there is no database to look for the table %q in", written).WithRemedy("%s", verdicts[1046].remedy)
	}
	return sqlslice.ResolveTable(written, func(namespace, name sqlslice.Name) (tables []sqlslice.Table, err error) {
		query, args := tablesSQL+"TABLE_SCHEMA = DATABASE()", []any{name.Text}
		if namespace.Text != "" {
			query, args = tablesSQL+"LOWER(CONVERT(TABLE_SCHEMA USING utf8mb4)) = LOWER(?)", append(args, namespace.Text)
		}
		var table sqlslice.Table
		err = c.each(ctx, query, args, func() { tables = append(tables, table) }, &table.Namespace, &table.Name)
		return tables, err
	})
}

func (s *source) describeTable(ctx context.Context, c *session, q sdk.Query) (schema sdk.Schema, err error) {
	table, err := s.findTable(ctx, c, q.Table)
	if err != nil {
		return schema, err
	}
	schema = sdk.Schema{Namespace: table.Namespace, Table: table.Name}
	names := []any{table.Namespace, table.Name}
	var view bool
	if err := c.each(ctx, sizeSQL, names, nil, &view, &schema.Rows, &schema.RowBytes); err != nil {
		return schema, err
	}
	var listed sdk.Column
	var exprs []string
	err = c.each(ctx, columnsSQL, names, func() {
		listed.NotNull = listed.NotNull && !view
		schema.Columns, exprs = append(schema.Columns, listed), append(exprs, s.dialect.Column(listed.Name))
	}, &listed.Name, &listed.Native, &listed.NotNull)
	if err != nil {
		return schema, err
	}
	if len(exprs) == 0 {
		exprs = []string{"*"} // for the server to say what is wrong, as with a broken view
	}
	fields, err := c.fieldsOf(ctx, sdk.Query{Schema: schema}, exprs...)
	if err != nil {
		return schema, err
	}
	if len(fields) != len(schema.Columns) {
		return schema, fail.Transient.Errorf("the table %s changed while it was being described", table).WithRemedy("run again")
	}
	for i, f := range fields {
		schema.Columns[i].Type = f.Type
	}
	if s.mariaDB {
		err = c.markJSON(ctx, schema.Columns, func(i int) wire.Origin {
			return wire.Origin{Database: table.Namespace, Table: table.Name, Column: schema.Columns[i].Name}
		})
	}
	if err == nil {
		schema.Keys, err = c.keysOf(ctx, names, schema.Columns)
	}
	return schema, err
}

func (c *session) keysOf(ctx context.Context, names []any, columns []sdk.Column) (keys [][]string, err error) {
	var indexes [][]string
	var position, previous int
	var name sql.NullString // NULL for an expression
	err = c.each(ctx, keysSQL, names, func() {
		if position != previous+1 || position == 1 {
			indexes = append(indexes, make([]string, position-1))
		}
		previous, indexes[len(indexes)-1] = position, append(indexes[len(indexes)-1], name.String)
	}, &position, &name)
	for _, index := range indexes {
		mayBeNull := slices.ContainsFunc(index, func(name string) bool {
			i := column.Index(columns, name)
			return i < 0 || !columns[i].NotNull
		})
		if !mayBeNull && !slices.ContainsFunc(keys, func(key []string) bool { return slices.Equal(key, index) }) {
			keys = append(keys, index)
		}
	}
	return keys, err
}
