package conformance

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// checkComputedBounds covers the keys that the host does arithmetic on. It spells their
// bounds itself, so ranges and Seek must agree with the values that were exported.
func checkComputedBounds(ctx context.Context, s *subject) error {
	var checked bool
	err := s.eachKey(ctx, func(k keyed) error {
		if len(k.fields) > 1 && !k.key.Coalesce {
			return nil
		}
		kind := k.fields[0].Type.Kind
		positions := make([]*big.Rat, len(k.values))
		for i, value := range k.values {
			if positions[i] = position(kind, value[0].text); positions[i] == nil {
				return nil
			}
		}
		checked = true
		sorted := slices.SortedFunc(slices.Values(positions), (*big.Rat).Cmp)
		for _, inclusive := range []bool{true, false} {
			low, high := k.random.IntN(len(positions)), k.random.IntN(len(positions))
			if positions[low].Cmp(positions[high]) > 0 {
				low, high = high, low
			}
			if err := k.between(ctx, positions, low, high, inclusive); err != nil {
				return err
			}
			values, err := k.Seek(ctx, k.q.Within(model.Range{Key: k.key}), int64(low), false)
			if err != nil {
				return fmt.Errorf("seek: %w", err)
			}
			if len(values) == 0 || position(kind, values[0]) == nil || position(kind, values[0]).Cmp(sorted[low]) != 0 {
				return fmt.Errorf("Seek(%d) gave %q, which is not the exported value at that place", low, values)
			}
		}
		return nil
	})
	if err == nil && !checked {
		return missing("integer, decimal, date or timestamp key")
	}
	return err
}

// between reads from the key of one row to that of another.
func (k keyed) between(ctx context.Context, positions []*big.Rat, low, high int, inclusive bool) error {
	r := model.Range{
		Key:   k.key,
		Lower: &model.Bound{Values: []string{k.values[low][0].text}, Inclusive: inclusive},
		Upper: &model.Bound{Values: []string{k.values[high][0].text}, Inclusive: inclusive},
	}
	var want []row
	for i, at := range positions {
		if margin := min(at.Cmp(positions[low]), positions[high].Cmp(at)); margin > 0 || margin == 0 && inclusive {
			want = append(want, k.present[i])
		}
	}
	if err := k.cover(ctx, within(k.q, r), want); err != nil {
		return fmt.Errorf("the range %s: %w", show(r), err)
	}
	return nil
}

// position orders an exact number, a date or a timestamp. It is nil for anything else.
func position(kind column.Kind, text string) *big.Rat {
	if t, ok := column.ParseTime([]byte(text)); ok && kind.IsDated() {
		at := big.NewRat(int64(t.Nanosecond()), 1e9)
		return at.Add(at, big.NewRat(t.Unix(), 1))
	}
	if at, ok := new(big.Rat).SetString(text); ok && kind.IsNumber() && !kind.IsFloat() {
		return at
	}
	return nil
}
