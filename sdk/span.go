package sdk

import (
	"fmt"
	"iter"
	"math/big"
	"slices"
	"strconv"

	"github.com/rivet-export/rivet/sdk/fail"
)

// Span is the integers from First to Last. It is empty if Last is less than First.
type Span struct{ First, Last int64 }

var emptySpan = Span{First: 0, Last: -1}

// SpanOf gives the values from first to last that the ranges of q allow for key, which
// is an integer column with no NULLs. A range over any other key is an error, and an empty span.
func SpanOf(q Query, key string, first, last int64) (Span, error) {
	low, high, none := big.NewInt(first), big.NewInt(last), false
	for _, r := range q.Ranges {
		if !slices.Equal(r.Key.Columns, []string{key}) {
			return emptySpan, fail.Permanent.Errorf("this source cannot read ranges of %q", r.Key.Columns).
				WithRemedy("use %q as the chunk, cursor or time column", key)
		}
		none = none || r.Nulls == OnlyNulls
		if err := tighten(low, r.Lower, 1); err != nil {
			return emptySpan, err
		}
		if err := tighten(high, r.Upper, -1); err != nil {
			return emptySpan, err
		}
	}
	if none || low.Cmp(high) > 0 {
		return emptySpan, nil
	}
	return Span{low.Int64(), high.Int64()}, nil
}

// tighten moves end inwards, which is the sign of that direction, until b allows it.
// The host computes bounds, so one may be a fraction or lie beyond an int64.
func tighten(end *big.Int, b *Bound, inwards int) error {
	if b == nil {
		return nil
	}
	limit, ok := new(big.Rat), len(b.Values) == 1
	if ok {
		_, ok = limit.SetString(b.Values[0])
	}
	if !ok {
		return fmt.Errorf("the bound %q is not a number", b.Values)
	}
	nearest := new(big.Int).Quo(limit.Num(), limit.Denom())
	if inside := inwards * new(big.Rat).SetInt(nearest).Cmp(limit); inside < 0 || inside == 0 && !b.Inclusive {
		nearest.Add(nearest, big.NewInt(int64(inwards)))
	}
	if nearest.Cmp(end) == inwards {
		end.Set(nearest)
	}
	return nil
}

// All yields the integers of s in ascending order.
func (s Span) All() iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for n := s.First; n <= s.Last; n++ {
			if !yield(n) || n == s.Last {
				return
			}
		}
	}
}

// Key answers Seeker.Seek for a source that has one row for each integer of s.
func (s Span) Key(offset int64, descending bool) []string {
	if s.Last < s.First || uint64(offset) > uint64(s.Last-s.First) {
		return nil
	}
	if descending {
		return []string{strconv.FormatInt(s.Last-offset, 10)}
	}
	return []string{strconv.FormatInt(s.First+offset, 10)}
}
