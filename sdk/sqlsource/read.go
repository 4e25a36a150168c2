package sqlsource

import (
	"context"
	"database/sql"

	"github.com/rivet-export/rivet/sdk"
)

// Appender takes each of a column's values as the driver gives it. A []byte is valid
// only during the call.
type Appender func(value any)

// Scan makes an Appender an sql.Scanner, which gets its values with no copy.
func (a Appender) Scan(value any) error {
	a(value)
	return nil
}

// Read is sdk.Source's method, and answers out.WantsCount in the same transaction.
// field gives the expression to select for field i of out, and what appends its values.
func (s *Session) Read(ctx context.Context, q sdk.Query, out *sdk.Writer, field func(i int) (string, Appender)) error {
	pending := 0 // about the bytes appended since EndRows
	exprs, dest := make([]string, len(out.Fields())), make([]any, len(out.Fields()))
	for i := range exprs {
		var appender Appender
		exprs[i], appender = field(i)
		dest[i] = Appender(func(value any) {
			pending += sizeOf(value)
			appender(value)
		})
	}
	statement, err := s.Dialect.Select(q, exprs)
	if err != nil {
		return err
	}
	err = s.query(ctx, statement, func(rows *sql.Rows, timer *FetchTimer) error {
		for left := out.FetchRows(); rows.Next(); {
			if err := rows.Scan(dest...); err != nil {
				return err
			}
			if left--; left > 0 && pending < 64<<10 {
				continue
			}
			if err := timer.Except(out.EndRows, left == 0); err != nil {
				return err
			}
			if pending = 0; left == 0 {
				left = out.FetchRows()
			}
		}
		return nil
	})
	if err != nil || !out.WantsCount() {
		return err
	}
	count, err := s.Count(ctx, q)
	out.SetCount(count)
	return err
}

func sizeOf(value any) int {
	switch x := value.(type) {
	case string:
		return 4 + len(x)
	case []byte:
		return 4 + len(x)
	}
	return 8
}
