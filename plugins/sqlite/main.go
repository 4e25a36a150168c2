// Command rivet-plugin-sqlite is Rivet's source for SQLite files.
package main

import (
	"context"
	"database/sql"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/sqlslice"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

func main() { sdk.ServeSource("sqlite", &source{}, sdk.URLSchemes("sqlite")) }

type source struct {
	db   *sql.DB
	path string
}

var dialect = &sqlslice.Dialect{
	Syntax:    sqlslice.Syntax{Backticks: true, Brackets: true},
	Quote:     sqlslice.QuoteWith(`"`, `"`),
	Bind:      bind,
	KeyExpr:   keyExpr,
	OneRow:    sqlslice.LimitOffset,
	RowValues: true,
}

// asStored hides a column's declared type from the driver, which would parse dates.
func asStored(expr string, _ sdk.Column) string { return "+" + expr }

func (s *source) Schema(ctx context.Context, q sdk.Query) (schema sdk.Schema, err error) {
	err = s.transact(ctx, q, func(session *sqlsource.Session) error {
		schema, err = describe(ctx, session, q)
		return err
	})
	return schema, err
}

func (s *source) Read(ctx context.Context, q sdk.Query, out *sdk.Writer) error {
	return s.transact(ctx, q, func(session *sqlsource.Session) error {
		return session.Read(ctx, q, out, func(i int) (string, sqlsource.Appender) {
			field := out.Described(i)
			return asStored(dialect.Column(field.Name), field), appender(out, i)
		})
	})
}

func (s *source) Count(ctx context.Context, q sdk.Query) (rows int64, err error) {
	err = s.transact(ctx, q, func(session *sqlsource.Session) error {
		rows, err = session.Count(ctx, q)
		return err
	})
	return rows, err
}

func (s *source) Seek(ctx context.Context, q sdk.Query, offset int64, descending bool) (key []string, err error) {
	err = s.transact(ctx, q, func(session *sqlsource.Session) error {
		key, err = session.Seek(ctx, q, offset, descending, asStored, spellBound)
		return err
	})
	return key, err
}
