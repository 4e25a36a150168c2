package main

import (
	"context"

	"github.com/rivet-export/rivet/plugins/mysql/internal/decode"
	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/sqlsource"
)

func (s *source) Read(ctx context.Context, q sdk.Query, out *sdk.Writer) error {
	var exprs []string
	for _, f := range out.Fields() {
		exprs = append(exprs, s.dialect.Column(f.Name))
	}
	rows, err := s.dialect.Select(q, exprs)
	if err != nil {
		return err
	}
	return s.inTransaction(ctx, q, func(c *session) error {
		err := c.prepared(ctx, rows.SQL, func(statement *wire.Statement, timer *sqlsource.FetchTimer) error {
			if err := s.checkTypes(statement.Columns, out); err != nil {
				return err
			}
			if err := statement.Execute(rows.Args); err != nil {
				return err
			}
			return copyRows(statement, out, timer)
		})
		if err != nil || !out.WantsCount() {
			return err
		}
		count, err := c.Count(ctx, q)
		out.SetCount(count)
		return err
	})
}

func (s *source) checkTypes(columns []wire.Column, out *sdk.Writer) error {
	for i, c := range columns {
		was, is := out.Described(i).Type, decode.Describe(c).Type
		if textForJSON := s.mariaDB && was.Kind == column.JSON && is.Kind == column.Text; was != is && !textForJSON {
			return fail.Drift.Errorf("column %q changed from %s to %s during the export", c.Name, was, is).
				WithRemedy("run the export again, or plan it again")
		}
	}
	return nil
}

// copyRows takes the rows as the server streams them. A fetch is only a span of the statement timeout.
func copyRows(statement *wire.Statement, out *sdk.Writer, timer *sqlsource.FetchTimer) error {
	decoder := decode.New(statement.Columns, out.Vectors(), out)
	for i := range statement.Columns {
		if out.Described(i).Type.Kind == column.JSON {
			decoder.TrustJSON(i)
		}
	}
	// A NULL takes a bit in a row, and up to this many bytes in a vector.
	const widestNull = 32
	checkSizes, nullBytes := decoder.CheckSizes, widestNull*len(statement.Columns)
	for pending, left := 0, out.FetchRows(); ; {
		row, err := statement.Next(checkSizes)
		if row == nil {
			return err
		}
		if err := decoder.Row(row); err != nil {
			return err
		}
		if pending, left = pending+len(row)+nullBytes, left-1; pending < 256<<10 && left > 0 {
			continue
		}
		if err := timer.Except(out.EndRows, left == 0); err != nil {
			return err
		}
		if pending = 0; left == 0 {
			left = out.FetchRows()
		}
	}
}

func (s *source) Count(ctx context.Context, q sdk.Query) (rows int64, err error) {
	err = s.inTransaction(ctx, q, func(c *session) error {
		rows, err = c.Count(ctx, q)
		return err
	})
	return rows, err
}
