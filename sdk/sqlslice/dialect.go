// Package sqlslice renders an sdk.Query as SQL, for any source that speaks it.
package sqlslice

import (
	"errors"
	"fmt"
	"strings"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// Dialect is how one engine differs from the others.
type Dialect struct {
	Syntax Syntax
	// Quote quotes an identifier.
	Quote func(name string) string
	// Bind turns a bound's value for a key column into the nth placeholder, counting
	// from 1, and its argument.
	Bind func(n int, key column.Field, value string) (placeholder string, arg any, err error)
	// KeyExpr, if set, wraps a key column wherever it is compared or ordered.
	KeyExpr func(expr string, key column.Field) string
	// Coalesced, if set, picks the column whose type COALESCE of these has. The default is the first.
	Coalesced func(columns []column.Field) column.Field
	// HoistWith says that a subquery cannot begin with WITH, so a query's goes before the statement.
	HoistWith bool
	// Compare, if set, may give the whole condition "expr op value" where a placeholder
	// would not do. It gives nothing otherwise. op is <, <=, =, >= or >. It needs RowValues off.
	Compare func(expr, op string, key column.Field, value string) string
	// IsNull follows a key to test it for NULL. The default is IS NULL.
	IsNull string
	// OneRow is the clause after ORDER BY that picks the row at offset.
	OneRow func(offset int64) string
	// FlatSeek leaves out the subquery of a Seek, for an engine that may alter a value by storing it there.
	FlatSeek bool
	// WholeBranches says that an index narrows on a later column of a key only if its side of an OR
	// also names the earlier ones.
	WholeBranches bool
	// RowValues says that an index serves (a, b) > (x, y).
	RowValues bool
}

// Statement is SQL and its arguments.
type Statement struct {
	SQL  string
	Args []any
}

// Alias names the table or query in every statement.
const Alias = "rivet_rows"

// Column is the expression for a column of the table or query.
func (d *Dialect) Column(name string) string { return Alias + "." + d.Quote(name) }

// Relation is the described table, quoted, or the query in parentheses.
func (d *Dialect) Relation(q model.Query) (string, error) {
	switch {
	case q.SQL != "":
		sql, err := d.Syntax.Expand(q.SQL, q.Params)
		return "(" + sql + "\n)", err
	case q.Schema.Namespace != "":
		return d.Quote(q.Schema.Namespace) + "." + d.Quote(q.Schema.Table), nil
	}
	return d.Quote(q.Schema.Table), nil
}

// Select selects exprs from the rows of q that also meet the given conditions.
func (d *Dialect) Select(q model.Query, exprs []string, conditions ...string) (Statement, error) {
	with, s, err := d.selectAfterWith(q, exprs, conditions)
	s.SQL = with + s.SQL
	return s, err
}

func (d *Dialect) selectAfterWith(q model.Query, exprs, conditions []string) (with string, _ Statement, _ error) {
	relation, err := d.Relation(q)
	if d.HoistWith && q.SQL != "" && err == nil {
		with, relation = d.Syntax.cutWith(relation[1:])
		relation = "(" + relation
	}
	b := builder{Dialect: d, columns: q.Schema.Columns, err: err}
	conditions = conditions[:len(conditions):len(conditions)]
	for _, r := range q.Ranges {
		if condition := b.within(r); condition != "" {
			conditions = append(conditions, condition)
		}
	}
	sql := "SELECT " + strings.Join(exprs, ", ") + " FROM " + relation + " AS " + Alias
	if len(conditions) > 0 {
		sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	return with, Statement{SQL: sql, Args: b.args}, b.err
}

// Seek is the statement for sdk.Seeker. It selects spell(expr, column) for each part of the key.
func (d *Dialect) Seek(q model.Query, offset int64, descending bool, spell func(expr string, key column.Field) string) (Statement, error) {
	if len(q.Ranges) == 0 {
		return Statement{}, errors.New("a seek needs a range")
	}
	b := builder{Dialect: d, columns: q.Schema.Columns}
	var inner, order, outer []string
	for i, part := range b.key(q.Ranges[0].Key) {
		name := fmt.Sprintf("rivet_key%d", i)
		if d.FlatSeek {
			inner = append(inner, spell(part.expr, part.field))
		} else {
			inner, outer = append(inner, part.expr+" AS "+name), append(outer, spell(name, part.field))
		}
		if descending {
			part.expr += " DESC"
		}
		order = append(order, part.expr)
	}
	with, s, err := d.selectAfterWith(q, inner, nil)
	if s.SQL += " ORDER BY " + strings.Join(order, ", ") + " " + d.OneRow(offset); !d.FlatSeek {
		// The outer query keeps the skipped rows from being spelled too.
		s.SQL = fmt.Sprintf("SELECT %s FROM (%s) AS rivet_seek", strings.Join(outer, ", "), s.SQL)
	}
	s.SQL = with + s.SQL
	return s, err
}

// QuoteWith returns a Dialect.Quote that doubles the closing mark inside a name.
func QuoteWith(opening, closing string) func(string) string {
	return func(name string) string {
		return opening + strings.ReplaceAll(name, closing, closing+closing) + closing
	}
}

// LimitOffset is the Dialect.OneRow of most engines.
func LimitOffset(offset int64) string { return fmt.Sprintf("LIMIT 1 OFFSET %d", offset) }
