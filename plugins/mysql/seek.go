package main

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

func (s *source) Seek(ctx context.Context, q sdk.Query, offset int64, descending bool) (key []string, err error) {
	orders, err := ordersOf(q)
	if err != nil {
		return nil, err
	}
	err = s.inTransaction(ctx, q, func(c *session) error {
		key, err = c.Seek(ctx, q, offset, descending, seekExpr, spell)
		if err == nil && offset == 0 && (slices.Contains(orders, byCollation) || slices.Contains(orders, byBytes)) {
			key, err = c.outermost(ctx, q, key, descending)
		}
		return err
	})
	return key, err
}

// ordersOf gives the order of each column of the key that a Seek goes by.
func ordersOf(q sdk.Query) (orders []order, err error) {
	if len(q.Ranges) == 0 {
		return nil, nil
	}
	key := q.Ranges[0].Key
	for _, name := range key.Columns {
		if i := column.Index(q.Schema.Columns, name); i >= 0 {
			orders = append(orders, orderOf(q.Schema.Columns[i]))
		}
	}
	if key.Coalesce && len(orders) > 1 && (slices.Min(orders) != slices.Max(orders) || orders[0] == byPosition) {
		return nil, fail.Permanent.Errorf("the columns %q have no common order", key.Columns).WithRemedy("use columns that are all dates, all numbers or all text")
	}
	return orders, nil
}

// outermost checks that no row lies beyond the first or last key, since a sort looks only at
// the start of a long string. Such rows would be in no chunk.
func (c *session) outermost(ctx context.Context, q sdk.Query, key []string, descending bool) ([]string, error) {
	for key != nil {
		beyond := sdk.Range{Key: q.Ranges[0].Key, Upper: &sdk.Bound{Values: key}}
		if descending {
			beyond.Lower, beyond.Upper = beyond.Upper, nil
		}
		next, err := c.Seek(ctx, q.Within(beyond), 0, descending, seekExpr, spell)
		if err != nil || next == nil {
			return key, err
		}
		if slices.Equal(next, key) {
			return nil, badKey("the key %q has a value near %q that changes when converted to UTF-8", beyond.Key.Columns, key)
		}
		key = next
	}
	return nil, nil
}

func badKey(format string, args ...any) error {
	return fail.Refused.Errorf(format, args...).WithCode("RIVET_SOURCE_VALUE_UNREPRESENTABLE").WithRemedy("use another column as the key, or `mode: full`")
}

func seekExpr(expr string, key sdk.Column) string {
	switch orderOf(key) {
	case byPosition:
		return "CAST(" + expr + " AS UNSIGNED)"
	case byFloat:
		// The text of a FLOAT has only six digits.
		return "CAST(" + expr + " AS DOUBLE)"
	}
	return expr
}

// spell takes a value as the driver gives it.
func spell(key sdk.Column, value any) (string, error) {
	text, isText := value.([]byte)
	switch kind := key.Type.Kind; {
	case !isText:
		return fmt.Sprint(value), nil
	case orderOf(key) == byBytes:
		return hex.EncodeToString(text), nil
	case !utf8.Valid(text):
		return "", badKey("the key %q has the value %q, which is not UTF-8", key.Name, text)
	case kind.IsDated() || kind == column.Decimal:
		// This drops the zeros of ZEROFILL, and puts dates in ISO 8601.
		if v := column.NewVector(key.Type); v.AppendText(text) {
			text = v.Format(nil, 0)
		}
	}
	return string(text), nil
}
