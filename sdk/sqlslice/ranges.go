package sqlslice

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// builder renders ranges as conditions, and keeps their arguments and first error.
type builder struct {
	*Dialect
	columns []column.Field
	args    []any
	err     error
}

type keyPart struct {
	expr  string
	field column.Field
}

func (b *builder) key(key model.Key) []keyPart {
	if len(key.Columns) == 0 {
		b.err = cmp.Or(b.err, errors.New("a key needs a column"))
		return []keyPart{{}}
	}
	var parts []keyPart
	var exprs []string
	var fields []column.Field
	for _, name := range key.Columns {
		part := keyPart{expr: b.Column(name)}
		if i := column.Index(b.columns, name); i >= 0 {
			part.field = b.columns[i]
		} else {
			b.err = cmp.Or(b.err, fmt.Errorf("there is no key column %q", name))
		}
		if b.KeyExpr != nil {
			part.expr = b.KeyExpr(part.expr, part.field)
		}
		parts, exprs, fields = append(parts, part), append(exprs, part.expr), append(fields, part.field)
	}
	if key.Coalesce && len(parts) > 1 {
		field := fields[0]
		if b.Coalesced != nil {
			field = b.Coalesced(fields)
		}
		return []keyPart{{expr: "COALESCE(" + strings.Join(exprs, ", ") + ")", field: field}}
	}
	return parts
}

// within is the condition for r, or nothing if every row meets it.
func (b *builder) within(r model.Range) string {
	parts := b.key(r.Key)
	isNull := parts[0].expr + " " + cmp.Or(b.IsNull, "IS NULL")
	var terms []string
	if r.Lower != nil {
		terms = append(terms, b.compare(parts, ">", r.Lower))
	}
	if r.Upper != nil {
		terms = append(terms, b.compare(parts, "<", r.Upper))
	}
	between := strings.Join(terms, " AND ")
	switch {
	case r.Nulls == model.OnlyNulls:
		return isNull
	case r.Nulls == model.WithNulls && between != "":
		return "(" + between + " OR " + isNull + ")"
	case r.Nulls == model.NoNulls && between == "":
		return parts[0].expr + " IS NOT NULL"
	}
	return between
}

func (b *builder) compare(parts []keyPart, op string, bound *model.Bound) string {
	if len(bound.Values) != len(parts) {
		b.err = cmp.Or(b.err, fmt.Errorf("a bound has %d values for a key of %d", len(bound.Values), len(parts)))
		return ""
	}
	lastOp := op
	if bound.Inclusive {
		lastOp += "="
	}
	term := func(i int, op string) string {
		if b.Compare != nil {
			if condition := b.Compare(parts[i].expr, op, parts[i].field, bound.Values[i]); condition != "" {
				return condition
			}
		}
		return parts[i].expr + " " + op + " " + b.bind(parts[i], bound.Values[i])
	}
	last := len(parts) - 1
	if last > 0 && b.RowValues {
		var exprs, values []string
		for i, part := range parts {
			exprs, values = append(exprs, part.expr), append(values, b.bind(part, bound.Values[i]))
		}
		return "(" + strings.Join(exprs, ", ") + ") " + lastOp + " (" + strings.Join(values, ", ") + ")"
	}
	// a >= x AND (a > x OR ...) lets an index narrow on the first column.
	var sql strings.Builder
	for i := range last {
		if b.WholeBranches {
			fmt.Fprintf(&sql, "(%s OR %s AND ", term(i, op), term(i, "="))
		} else {
			fmt.Fprintf(&sql, "%s AND (%s OR ", term(i, op+"="), term(i, op))
		}
	}
	return sql.String() + term(last, lastOp) + strings.Repeat(")", last)
}

func (b *builder) bind(part keyPart, value string) string {
	placeholder, arg, err := b.Bind(len(b.args)+1, part.field, value)
	b.args, b.err = append(b.args, arg), cmp.Or(b.err, err)
	return placeholder
}
