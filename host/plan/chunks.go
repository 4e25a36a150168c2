package plan

import (
	"context"
	"math/big"
	"slices"

	"github.com/rivet-export/rivet/host/keys"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
	"github.com/rivet-export/rivet/sdk/model"
)

// MaxChunks is the most chunks in one run.
const MaxChunks = 200_000

// Chunking says how to cut. At most one of Count, Days and ByRows is set.
type Chunking struct {
	Key model.Key
	// Type is that of a key of one column.
	Type column.Type
	// Size is a span of an integer key. For any other key, and with ByRows, it is rows.
	Size        int64
	Count, Days int
	ByRows      bool
	// Unique says that no two rows share a key, and Nullable that a key may be NULL.
	Unique, Nullable bool
}

// Chunks covers the keys from lower, or from the lowest, to the highest that there is now.
// Each range begins exactly where the one before it ends. With no lower bound, the rows
// with a NULL key get the last range.
func Chunks(ctx context.Context, source Source, q model.Query, c Chunking, lower *model.Bound) ([]model.Range, error) {
	p := &cutter{Chunking: c, ctx: ctx, source: source, query: q, lower: lower}
	lowest := p.seek(0, false)
	if lowest != nil {
		p.highest = p.seek(0, true)
	}
	if p.highest != nil {
		if lower == nil {
			p.lower = &model.Bound{Values: lowest, Inclusive: true}
		}
		p.cutAll(lowest, lower == nil)
	}
	if c.Nullable && lower == nil {
		p.ranges = append(p.ranges, model.Range{Key: c.Key, Nulls: model.OnlyNulls})
	}
	return p.ranges, p.err
}

// cutter walks up the keys. After an error it does nothing.
type cutter struct {
	Chunking
	ctx     context.Context
	source  Source
	query   model.Query
	lower   *model.Bound // of the next range
	highest []string
	ranges  []model.Range
	done    bool
	err     error
}

// rest is the rows that no range covers yet.
func (p *cutter) rest() model.Query {
	r := model.Range{Key: p.Key, Lower: p.lower}
	if p.highest != nil {
		r.Upper = &model.Bound{Values: p.highest, Inclusive: true}
	}
	return p.query.Within(r)
}

func (p *cutter) seek(offset int64, descending bool) (key []string) {
	if p.err == nil {
		key, p.err = p.source.Seek(p.ctx, p.rest(), offset, descending)
	}
	return key
}

// cut ends a range at upper, or with no values, at the highest key.
func (p *cutter) cut(upper []string, inclusive bool) {
	if p.done = upper == nil || inclusive && slices.Equal(upper, p.highest); p.done {
		upper, inclusive = p.highest, true
	}
	r := model.Range{Key: p.Key, Lower: p.lower, Upper: &model.Bound{Values: upper, Inclusive: inclusive}}
	p.ranges, p.lower = append(p.ranges, r), After(r.Upper)
	if len(p.ranges) > MaxChunks {
		p.refuse()
	}
}

func (p *cutter) refuse() {
	p.done = true
	p.err = fail.Permanent.Errorf("the export would have more than %d chunks", MaxChunks).WithRemedy("make the chunks larger")
}

// cutBefore ends a range just below x, or at the highest key if x is beyond it.
func (p *cutter) cutBefore(x *big.Rat) {
	value, fits := keys.Format(p.Type, x)
	if high := keys.Parse(p.Type, p.highest[0]); !fits || high != nil && x.Cmp(high) > 0 {
		p.cut(nil, true)
	} else {
		p.cut([]string{value}, false)
	}
}

func (p *cutter) cutAll(lowest []string, whole bool) {
	low, high, step := keys.Parse(p.Type, lowest[0]), keys.Parse(p.Type, p.highest[0]), keys.Step(p.Type)
	var span *big.Rat
	if low != nil && high != nil && step != nil {
		span = keys.Add(keys.Sub(high, low), step)
	}
	size, rows := big.NewRat(p.Size, 1), p.query.Schema.Rows
	spans := span != nil && p.Type.Kind.IsInteger()
	spanAtMost := func(limit float64) bool { f, _ := span.Float64(); return f <= limit }
	switch {
	case p.Days > 0:
		p.byDays(lowest)
	case p.Count > 0 && span != nil:
		p.byCount(low, span, step)
	case p.Count > 0:
		rows, p.err = p.source.Count(p.ctx, p.rest())
		p.byRows(max((rows-1)/int64(p.Count)+1, 1))
	case whole && p.Unique && rows/p.Size > MaxChunks:
		p.refuse()
	// A large key with next to no gaps is cut into pages without asking the source for each.
	case spans && p.ByRows && p.Unique && rows >= 200_000 && spanAtMost(1.05*float64(rows)),
		spans && !p.ByRows && spanAtMost(max(64*float64(p.Size), 4*float64(rows))):
		for x := keys.Add(low, size); !p.done; x = keys.Add(x, size) {
			p.cutBefore(x)
		}
	case spans && !p.ByRows:
		p.bySparseSpan(low, size)
	default:
		p.byRows(p.Size)
	}
}

// byRows keeps equal keys together, so it moves on however many there are.
func (p *cutter) byRows(rows int64) {
	for !p.done {
		p.cut(p.seek(rows-1, false), true)
	}
}

// bySparseSpan widens a span that holds fewer rows than its size, so that gaps cost nothing.
func (p *cutter) bySparseSpan(start, size *big.Rat) {
	for !p.done {
		start = keys.Add(start, size)
		next := p.seek(p.Size, false)
		if next == nil {
			p.cut(nil, true)
			return
		}
		if x := keys.Parse(p.Type, next[0]); x != nil && x.Cmp(start) > 0 {
			start = x
		}
		p.cutBefore(start)
	}
}

func (p *cutter) byCount(low, span, step *big.Rat) {
	count := big.NewRat(int64(p.Count), 1)
	if values := keys.Floor(new(big.Rat).Quo(span, step), big.NewRat(1, 1)); values.Cmp(count) < 0 {
		count = values
	}
	width := new(big.Rat).Quo(span, count)
	for i := int64(1); !p.done; i++ {
		if i == count.Num().Int64() {
			p.cut(nil, true)
		} else {
			p.cutBefore(keys.Add(low, new(big.Rat).Mul(width, big.NewRat(i, 1))))
		}
	}
}

// byDays counts windows from the first key's midnight. A window with no rows joins the next.
func (p *cutter) byDays(next []string) {
	width := new(big.Rat).Mul(keys.Day, big.NewRat(int64(p.Days), 1))
	var origin *big.Rat
	for !p.done {
		if next == nil {
			p.cut(nil, true)
		} else if x := keys.Parse(p.Type, next[0]); x == nil {
			p.cut(next, true) // an infinity
		} else {
			if origin == nil {
				origin = keys.Floor(x, keys.Day)
			}
			p.cutBefore(keys.Add(origin, keys.Add(keys.Floor(keys.Sub(x, origin), width), width)))
		}
		if !p.done {
			next = p.seek(0, false)
		}
	}
}
