// Package sqlsource runs the statements of package sqlslice through database/sql.
package sqlsource

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

// Session runs the statements of one call in one transaction.
type Session struct {
	Tx      *sql.Tx
	Dialect *sqlslice.Dialect
	// Timeout is the query's StatementTimeout. It limits each fetch of a Read, less
	// the time spent waiting for the host, and the whole of any other statement.
	Timeout time.Duration
	// Interrupt, if set, stops the running statement, for a driver that does not when
	// its context ends. It runs on another goroutine, and never after a method returns.
	Interrupt func()
	// CountExpr counts rows. The default is COUNT(*).
	CountExpr string
	// Comment, if set, is put before each statement, so that the server's process list shows whose it is.
	Comment string
}

// Watch puts run under Timeout and Interrupt. It is for a statement that bypasses Tx.
func (s *Session) Watch(ctx context.Context, run func(context.Context, *FetchTimer) error) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := startFetchTimer(s.Timeout, cancel)
	defer timer.stop()
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(interrupted)
		if s.Interrupt != nil {
			s.Interrupt()
		}
	})
	defer func() {
		if !stop() {
			<-interrupted
		}
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	return run(ctx, timer)
}

func (s *Session) query(ctx context.Context, statement sqlslice.Statement, use func(*sql.Rows, *FetchTimer) error) error {
	return s.Watch(ctx, func(ctx context.Context, timer *FetchTimer) error {
		rows, err := s.Tx.QueryContext(ctx, s.Comment+statement.SQL, statement.Args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		if err := use(rows, timer); err != nil {
			// Some drivers would read the remaining rows on Close.
			timer.cancel(err)
			return err
		}
		return rows.Err()
	})
}

// Each runs a statement. For each row it scans into dest and calls row, if that is not nil.
func (s *Session) Each(ctx context.Context, statement sqlslice.Statement, row func(), dest ...any) error {
	return s.query(ctx, statement, func(rows *sql.Rows, _ *FetchTimer) error {
		for rows.Next() {
			if err := rows.Scan(dest...); err != nil {
				return err
			}
			if row != nil {
				row()
			}
		}
		return nil
	})
}

// ColumnTypes describes the columns of q, and reads no rows.
func (s *Session) ColumnTypes(ctx context.Context, q sdk.Query) (types []*sql.ColumnType, err error) {
	q.Ranges = nil
	statement, err := s.Dialect.Select(q, []string{"*"}, "1 = 0")
	if err != nil {
		return nil, err
	}
	err = s.query(ctx, statement, func(rows *sql.Rows, _ *FetchTimer) (err error) {
		types, err = rows.ColumnTypes()
		return err
	})
	return types, err
}

// Count is sdk.Counter's method.
func (s *Session) Count(ctx context.Context, q sdk.Query) (rows int64, err error) {
	statement, err := s.Dialect.Select(q, []string{cmp.Or(s.CountExpr, "COUNT(*)")})
	if err == nil {
		err = s.Each(ctx, statement, nil, &rows)
	}
	return rows, err
}

// Seek is sdk.Seeker's method. It selects expr of each part of the key, and spell turns
// the driver's value into the text of a bound.
func (s *Session) Seek(ctx context.Context, q sdk.Query, offset int64, descending bool,
	expr func(string, sdk.Column) string, spell func(key sdk.Column, value any) (string, error),
) (bound []string, err error) {
	var dest []any
	var spellErr error
	statement, err := s.Dialect.Seek(q, offset, descending, func(name string, key sdk.Column) string {
		dest = append(dest, Appender(func(value any) {
			text, err := spell(key, value)
			bound, spellErr = append(bound, text), cmp.Or(spellErr, err)
		}))
		return expr(name, key)
	})
	if err == nil {
		err = s.Each(ctx, statement, nil, dest...)
	}
	return bound, cmp.Or(err, spellErr)
}
