package main

import (
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

var quote = sqlslice.QuoteWith(`"`, `"`)

var dialect = &sqlslice.Dialect{
	Syntax: sqlslice.Syntax{EStrings: true, DollarQuotes: true, NestedComments: true},
	Quote:  quote, Bind: bind, KeyExpr: keyExpr, OneRow: sqlslice.LimitOffset, RowValues: true,
}

// keyExpr strips the domain from an enum, which has no operators with it on. The planner
// folds the CASE away, so an index still serves.
func keyExpr(expr string, key column.Field) string {
	if key.Type.Kind == column.Enum {
		return "CASE WHEN true THEN " + expr + " END"
	}
	return expr
}

// bind lets the server infer a bound's type from the key, so that it is as wide as a coalesced
// key is, and compares as the index does.
func bind(n int, key column.Field, value string) (string, any, error) {
	placeholder := fmt.Sprintf("$%d", n)
	switch kind := key.Type.Kind; {
	case kind == column.Text:
		// The operators of a composite type or a regclass take another type than the column's.
		placeholder = fmt.Sprintf("CASE WHEN false THEN %s.%s ELSE %s END", sqlslice.Alias, quote(key.Name), placeholder)
	case kind.IsDated():
		t, ok := column.ParseTime([]byte(value))
		if !ok {
			break // an infinity
		}
		if value = serverTime(t); kind == column.Date && !t.Equal(t.Truncate(24*time.Hour)) {
			placeholder += "::timestamp" // as a date it would lose its time of day
		}
	}
	return placeholder, value, nil
}

// serverTime spells t for a session in UTC. The server has no year 0 and no negative ones.
func serverTime(t time.Time) string {
	year, era := t.Year(), ""
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	return fmt.Sprintf("%04d%s%s", year, t.Format("-01-02 15:04:05.999999999"), era)
}

func (s *source) Seek(ctx context.Context, q sdk.Query, offset int64, descending bool) ([]string, error) {
	seek, err := dialect.Seek(q, offset, descending, func(expr string, _ column.Field) string { return expr })
	if err != nil {
		return nil, err
	}
	found, err := s.query(ctx, q, rendered(seek))
	if err != nil || len(found.rows) == 0 {
		return nil, err
	}
	var key []string
	for i, ref := range refsOf(found.fields) {
		text := found.rows[0][i]
		if !utf8.Valid(text) {
			return nil, fail.Refused.Errorf("the key %q has the value %q, which is not UTF-8", q.Ranges[0].Key.Columns[i], text).
				WithCode("RIVET_SOURCE_VALUE_UNREPRESENTABLE").WithRemedy("use another column as the key, or `mode: full`")
		}
		if t := s.types.Resolve(ref); t.Kind.IsDated() {
			if v := column.NewVector(t.Type); v.AppendText(text) {
				text = v.Format(nil, 0)
			}
		}
		key = append(key, string(text))
	}
	return key, nil
}
