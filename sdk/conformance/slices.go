package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// keyed is the large relation, seen through one of its keys.
type keyed struct {
	*session
	key    model.Key
	fields []column.Field
	// present has the rows whose key is not NULL, values their keys, and absent the others.
	present, values, absent []row
	random                  *rand.Rand
}

func (s *subject) eachKey(ctx context.Context, check func(k keyed) error) error {
	p, all, err := s.large(ctx)
	switch {
	case err != nil:
		return err
	case !p.Spec.GetSource().GetSeeks():
		return Skipped("the plugin is not a Seeker")
	case len(s.Large.Keys) == 0:
		return missing("keys")
	}
	for i, key := range s.Large.Keys {
		k := keyed{session: p, key: key, random: rand.New(rand.NewPCG(s.Seed, uint64(i)))}
		if err = k.load(all); err == nil {
			err = check(k)
		}
		if err != nil {
			return fmt.Errorf("by the key %s: %w", show(key), err)
		}
	}
	return nil
}

func show(v any) string {
	text, _ := json.Marshal(v) // keys and ranges are plain values
	return string(text)
}

func (k *keyed) load(all []row) error {
	values, err := project(all, k.q.Schema.Columns, k.key.Columns)
	if err != nil {
		return err
	}
	for _, name := range k.key.Columns {
		k.fields = append(k.fields, k.q.Schema.Columns[column.Index(k.q.Schema.Columns, name)])
	}
	for i, value := range values {
		if value = slices.DeleteFunc(value, func(c cell) bool { return c.null }); len(value) == 0 {
			k.absent = append(k.absent, all[i])
		} else {
			k.present, k.values = append(k.present, all[i]), append(k.values, value)
		}
	}
	if len(k.present) == 0 {
		return fmt.Errorf("the fixture has no row with that key")
	}
	return nil
}

// checkSeek counts the rows on each side of a key, which holds under any collation.
func checkSeek(ctx context.Context, s *subject) error {
	return s.eachKey(ctx, func(k keyed) error {
		q, n := k.q.Within(model.Range{Key: k.key}), int64(len(k.present))
		for _, descending := range []bool{false, true} {
			for _, offset := range []int64{0, k.random.Int64N(n), n - 1, n} {
				values, err := k.Seek(ctx, q, offset, descending)
				if err == nil && (len(values) == 0) != (offset == n) {
					err = fmt.Errorf("there are %d rows", n)
				}
				if err == nil && offset < n {
					err = k.standsAt(ctx, values, offset, descending)
				}
				if err != nil {
					return fmt.Errorf("Seek(%d, descending: %t) gave %q: %w", offset, descending, values, err)
				}
			}
		}
		return nil
	})
}

func (k keyed) standsAt(ctx context.Context, values []string, offset int64, descending bool) (err error) {
	var counts [2]int64
	for i := range counts {
		r := model.Range{Key: k.key, Upper: &model.Bound{Values: values, Inclusive: i == 1}}
		if descending {
			r.Lower, r.Upper = r.Upper, nil
		}
		if counts[i], err = k.Count(ctx, k.q.Within(r)); err != nil {
			return err
		}
	}
	if counts[0] > offset || counts[1] <= offset {
		return fmt.Errorf("%d rows come before that key, and %d up to it", counts[0], counts[1])
	}
	return nil
}

func checkSlices(ctx context.Context, s *subject) error {
	var previous []model.Range
	return s.eachKey(ctx, func(k keyed) error {
		all := slices.Concat(k.present, k.absent)
		if err := k.cover(ctx, within(k.q, model.Range{Key: k.key}), slices.Clone(k.present)); err != nil {
			return fmt.Errorf("with no bounds and no NULLs: %w", err)
		}
		var ranges []model.Range
		for round := range 2 {
			var err error
			if ranges, err = k.cut(ctx, round); err != nil {
				return err
			}
			parts := within(k.q, ranges...)
			if round == 1 && previous != nil {
				// A slice may be cut again by another key.
				parts = append(parts[1:], within(parts[0], previous...)...)
			}
			if err := k.cover(ctx, parts, all); err != nil {
				return fmt.Errorf("the slices %s: %w", show(ranges), err)
			}
		}
		previous = ranges
		part := k.q.Within(ranges[k.random.IntN(len(ranges))])
		rows, err := k.rows(ctx, part)
		if err != nil {
			return err
		}
		return k.counts(ctx, part, int64(len(rows)))
	})
}

func within(q model.Query, ranges ...model.Range) (parts []model.Query) {
	for _, r := range ranges {
		parts = append(parts, q.Within(r))
	}
	return parts
}

// cut walks the key in random steps, as the host does. The key at a cut goes to each
// side in turn, and round decides where the NULLs go.
func (k keyed) cut(ctx context.Context, round int) ([]model.Range, error) {
	const cuts = 3
	ranges, rest := []model.Range{{Key: k.key}}, model.Range{Key: k.key}
	for i := range cuts {
		values, err := k.Seek(ctx, k.q.Within(rest), k.random.Int64N(int64(len(k.present)/cuts+1)), false)
		if err != nil {
			return nil, fmt.Errorf("seek: %w", err)
		}
		if len(values) == 0 {
			break
		}
		left := (i+round)%2 == 0
		rest.Lower = &model.Bound{Values: values}
		ranges[i].Upper = &model.Bound{Values: values, Inclusive: left}
		ranges = append(ranges, model.Range{Key: k.key, Lower: &model.Bound{Values: values, Inclusive: !left}})
	}
	switch {
	case len(k.key.Columns) > 1 && !k.key.Coalesce:
	case round == 0:
		ranges = append(ranges, model.Range{Key: k.key, Nulls: model.OnlyNulls})
	default:
		ranges[k.random.IntN(len(ranges))].Nulls = model.WithNulls
	}
	return ranges, nil
}

func checkSnapshot(ctx context.Context, s *subject) error {
	p, all, err := s.large(ctx)
	if err != nil {
		return err
	}
	if !p.Spec.GetSource().GetSharesSnapshots() {
		return Skipped("the plugin is not a Snapshotter")
	}
	const most = 3
	return p.Snapshot(ctx, p.q, most, func(shares model.Shares) error {
		switch n := len(shares.Shares); {
		case n == 0 && shares.Reason != "":
			return Skipped("the plugin gave no shares: " + shares.Reason)
		case n == 0 || n > most:
			return fmt.Errorf("asked for 1 to %d shares or a reason, and got %d", most, n)
		}
		var parts []model.Query
		for _, share := range shares.Shares {
			part := p.q
			part.Share = share
			parts = append(parts, part)
		}
		return p.cover(ctx, parts, all)
	})
}
