// Package plantest is a table in memory, for testing planners.
package plantest

import (
	"context"
	"slices"
	"strings"

	"github.com/rivet-export/rivet/host/keys"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// Row has a nil Key for NULL.
type Row struct {
	ID  int64
	Key []string
}

// Table orders numbers and times by value, with the infinities at the ends, and any other
// key without regard to case.
type Table struct {
	Type  column.Type
	Rows  []Row
	Seeks int
}

func (t *Table) compare(a, b []string) int {
	return slices.CompareFunc(a, b, func(a, b string) int {
		if x, y := keys.Parse(t.Type, a), keys.Parse(t.Type, b); x != nil && y != nil {
			return x.Cmp(y)
		}
		if ends := map[string]int{"-infinity": -1, "infinity": 1}; t.Type.Kind.IsDated() {
			return ends[a] - ends[b]
		}
		return strings.Compare(strings.ToLower(a), strings.ToLower(b))
	})
}

func (t *Table) holds(r model.Range, key []string) bool {
	if key == nil || r.Nulls == model.OnlyNulls {
		return key == nil && r.Nulls != model.NoNulls
	}
	inside := func(b *model.Bound, side int) bool {
		return b == nil || side*t.compare(key, b.Values) > 0 || b.Inclusive && t.compare(key, b.Values) == 0
	}
	return inside(r.Lower, 1) && inside(r.Upper, -1)
}

// Select lists the rows that are in every range.
func (t *Table) Select(ranges ...model.Range) []Row {
	return slices.DeleteFunc(slices.Clone(t.Rows), func(row Row) bool {
		return slices.ContainsFunc(ranges, func(r model.Range) bool { return !t.holds(r, row.Key) })
	})
}

// Seek implements plan.Source.
func (t *Table) Seek(_ context.Context, q model.Query, offset int64, descending bool) ([]string, error) {
	t.Seeks++
	rows := t.Select(q.Ranges...)
	slices.SortFunc(rows, func(a, b Row) int { return t.compare(a.Key, b.Key) })
	if descending {
		slices.Reverse(rows)
	}
	if offset >= int64(len(rows)) {
		return nil, nil
	}
	return rows[offset].Key, nil
}

// Count implements plan.Source.
func (t *Table) Count(_ context.Context, q model.Query) (int64, error) {
	return int64(len(t.Select(q.Ranges...))), nil
}
