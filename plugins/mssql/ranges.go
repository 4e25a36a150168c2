package main

import (
	"slices"
	"time"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

// fitRanges checks the keys of q, and restates each bound that the host computed and that a
// date or timestamp parameter would round.
func fitRanges(q sdk.Query) (sdk.Query, error) {
	q.Ranges = slices.Clone(q.Ranges)
	for i, r := range q.Ranges {
		var columns []sdk.Column
		for _, name := range r.Key.Columns {
			at := column.Index(q.Schema.Columns, name)
			if at < 0 {
				return q, fail.Permanent.Errorf("there is no key column %q", name)
			}
			c := q.Schema.Columns[at]
			if !nativeOf(c).canBeKey() {
				return q, fail.Permanent.Errorf("the %s column %q cannot be a key or a cursor", c.Native, name).
					WithRemedy("name another column, or cast this one in a query")
			}
			columns = append(columns, c)
		}
		// The bounds of a composite key are all values that Seek found.
		if len(columns) == 1 || len(columns) > 1 && r.Key.Coalesce {
			key := coalesced(columns)
			q.Ranges[i].Lower, q.Ranges[i].Upper = fitBound(key, r.Lower, false), fitBound(key, r.Upper, true)
		}
	}
	return q, nil
}

// fitBound is a bound on a value of the key's type that selects the same rows as b.
func fitBound(key sdk.Column, b *sdk.Bound, upper bool) *sdk.Bound {
	if b == nil || len(b.Values) != 1 || !key.Type.Kind.IsDated() {
		return b
	}
	t, ok := column.ParseTime([]byte(b.Values[0]))
	first, floor := nativeOf(key).datedValues(t)
	switch {
	case ok && t.Before(first):
		return &sdk.Bound{Values: []string{spellTime(key, first)}, Inclusive: !upper}
	case ok && !floor.Equal(t):
		return &sdk.Bound{Values: []string{spellTime(key, floor)}, Inclusive: upper}
	}
	return b
}

var (
	firstDatetime = time.Date(1753, 1, 1, 0, 0, 0, 0, time.UTC)
	lastInstant   = time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
)

// datedValues gives the first value of the parameter type for n, and the last that is not after t.
func (n native) datedValues(t time.Time) (first, floor time.Time) {
	if t.After(lastInstant) {
		t = lastInstant
	}
	switch n.name {
	case "date":
		return time.Time{}, t.Truncate(24 * time.Hour)
	case "datetime2", "datetimeoffset":
		return time.Time{}, t.Truncate(100 * time.Nanosecond)
	}
	// A datetime counts 1/300 s, and is read as the nearest millisecond: .000, .003 or .007.
	floor = t.Truncate(10 * time.Millisecond)
	switch rest := t.Sub(floor); {
	case rest >= 7*time.Millisecond:
		floor = floor.Add(7 * time.Millisecond)
	case rest >= 3*time.Millisecond:
		floor = floor.Add(3 * time.Millisecond)
	}
	return firstDatetime, floor
}
