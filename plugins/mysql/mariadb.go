package main

import (
	"context"
	"errors"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

// markJSON finds MariaDB's JSON columns, which are text under a json_valid check.
func (c *session) markJSON(ctx context.Context, fields []sdk.Column, originOf func(i int) wire.Origin) (err error) {
	definitions := map[sqlslice.Table]string{}
	for i, f := range fields {
		origin := originOf(i)
		if f.Type.Kind != column.Text || origin.Database == "" {
			continue
		}
		table := sqlslice.Table{Namespace: origin.Database, Name: origin.Table}
		if _, known := definitions[table]; !known {
			if definitions[table], err = c.definitionOf(ctx, table); err != nil {
				return err
			}
		}
		if strings.Contains(definitions[table], " CHECK (json_valid("+quote(origin.Column)+"))") {
			fields[i].Type.Kind, fields[i].Native = column.JSON, "json"
		}
	}
	return nil
}

// definitionOf is empty for a view, and for a user who may select only some columns.
// CHECK_CONSTRAINTS would be simpler, but it needs a grant on the whole database.
func (c *session) definitionOf(ctx context.Context, table sqlslice.Table) (definition string, err error) {
	view := true
	if err := c.each(ctx, sizeSQL, []any{table.Namespace, table.Name}, nil, &view, new(any), new(any)); err != nil || view {
		return "", err
	}
	show := "SET STATEMENT sql_mode = '', sql_quote_show_create = 1 FOR SHOW CREATE TABLE " + quote(table.Namespace) + "." + quote(table.Name)
	err = c.each(ctx, show, nil, nil, new(any), &definition)
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && verdicts[e.Number] == notGranted {
		return "", nil
	}
	return definition, err
}
