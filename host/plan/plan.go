// Package plan cuts a table or query into ranges of a key. It compares no values itself:
// the source does, so every collation and type is cut right.
package plan

import (
	"context"
	"math/big"
	"strings"

	"github.com/rivet-export/rivet/host/keys"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// Source answers questions about keys.
type Source interface {
	Seek(ctx context.Context, q model.Query, offset int64, descending bool) ([]string, error)
	Count(ctx context.Context, q model.Query) (int64, error)
}

// Label is the first and last key of r, for people. Integer bounds are shown inclusive.
func Label(r model.Range, t column.Type) (start, end string) {
	if r.Nulls == model.OnlyNulls {
		return "NULL", "NULL"
	}
	label := func(b *model.Bound, inward int64) string {
		if x := keys.Parse(t, b.Values[0]); x != nil && t.Kind.IsInteger() && len(b.Values) == 1 && !b.Inclusive {
			return keys.Add(x, big.NewRat(inward, 1)).RatString()
		}
		return strings.Join(b.Values, ", ")
	}
	return label(r.Lower, 1), label(r.Upper, -1)
}

// After is the bound on the other side of b.
func After(b *model.Bound) *model.Bound {
	return &model.Bound{Values: b.Values, Inclusive: !b.Inclusive}
}

// Highest is the last upper bound of ranges, or nil.
func Highest(ranges []model.Range) (highest *model.Bound) {
	for _, r := range ranges {
		if r.Upper != nil {
			highest = r.Upper
		}
	}
	return highest
}
