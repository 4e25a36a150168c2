package main

import (
	"math"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/fail"
)

// bracket is a set of values that $gt and $lt compare with each other, and with no others.
// So a range that spans several takes one query for each.
type bracket struct {
	types []bson.Type
	// all are the conditions that match the whole bracket.
	all []bson.E
	// single says that the bracket has one value.
	single bool
}

func from(lowest any, types ...bson.Type) bracket {
	return bracket{types: types, all: []bson.E{{Key: "$gte", Value: lowest}}}
}

// before rules out the next bracket's lowest value, which the scan of a clustered
// collection runs into when this one has no highest.
func (b bracket) before(next any) bracket {
	b.all = append(b.all, bson.E{Key: "$ne", Value: next})
	return b
}

func typed(t bson.Type) bracket {
	// The server numbers MinKey -1.
	return bracket{types: []bson.Type{t}, all: []bson.E{{Key: "$type", Value: int32(int8(t))}}}
}

func only(t bson.Type) bracket {
	b := typed(t)
	b.single = true
	return b
}

// nanBracket sorts below the other numbers, and no comparison with one of them matches it.
const nanBracket = 3

// brackets is in the order of an index. An array cannot be an _id. Nor can undefined
// or a regular expression, except in data from before MongoDB 2.6.
var brackets = []bracket{
	only(bson.TypeMinKey),
	only(bson.TypeUndefined),
	only(bson.TypeNull),
	nanBracket: {all: []bson.E{{Key: "$eq", Value: math.NaN()}}, single: true},
	from(math.Inf(-1), bson.TypeInt32, bson.TypeInt64, bson.TypeDouble, bson.TypeDecimal128),
	from("", bson.TypeString, bson.TypeSymbol).before(bson.D{}),
	from(bson.D{}, bson.TypeEmbeddedDocument),
	from(bson.Binary{}, bson.TypeBinary).before(bson.ObjectID{}),
	from(bson.ObjectID{}, bson.TypeObjectID),
	from(false, bson.TypeBoolean),
	from(bson.DateTime(math.MinInt64), bson.TypeDateTime),
	from(bson.Timestamp{}, bson.TypeTimestamp),
	typed(bson.TypeRegex),
	typed(bson.TypeDBPointer),
	typed(bson.TypeJavaScript),
	typed(bson.TypeCodeWithScope),
	only(bson.TypeMaxKey),
}

func bracketOf(id bson.RawValue) (int, error) {
	if f, ok := id.DoubleOK(); ok && math.IsNaN(f) {
		return nanBracket, nil
	}
	if d, ok := id.Decimal128OK(); ok && d.IsNaN() {
		return nanBracket, nil
	}
	if i := slices.IndexFunc(brackets, func(b bracket) bool { return slices.Contains(b.types, id.Type) }); i >= 0 {
		return i, nil
	}
	return 0, fail.Permanent.Errorf("cannot page by an _id of type %s", id.Type).WithRemedy("remove source.mongo.page_size")
}

// span is the _id values within some bounds: those of the brackets first to last, that
// meet their bracket's conditions.
type span struct {
	first, last int
	conditions  map[int][]bson.E
}

// narrow applies a bound, which is a lower one if step is 1 and an upper one if it is -1.
func (s *span) narrow(b *sdk.Bound, step int) error {
	id, err := decodeID(b.Values)
	if err != nil {
		return err
	}
	at, err := bracketOf(id)
	if err != nil {
		return err
	}
	if !brackets[at].single {
		operator := map[int]string{1: "$gt", -1: "$lt"}[step]
		if b.Inclusive {
			operator += "e"
		}
		s.conditions[at] = append(s.conditions[at], bson.E{Key: operator, Value: id})
	} else if !b.Inclusive {
		at += step
	}
	if step > 0 {
		s.first = max(s.first, at)
	} else {
		s.last = min(s.last, at)
	}
	return nil
}

// filters are the queries that together match each document in ranges once, in _id order.
// Each is one interval of the index.
func (c *call) filters(ranges []sdk.Range) (filters []bson.D, err error) {
	s := span{last: len(brackets) - 1, conditions: map[int][]bson.E{}}
	var hasLower, hasUpper bool
	for _, r := range ranges {
		if !slices.Equal(r.Key.Columns, []string{idColumn}) {
			return nil, fail.Permanent.Errorf("the mongo source reads ranges of _id only, not of %q", r.Key.Columns)
		}
		if r.Nulls == sdk.OnlyNulls {
			return nil, nil
		}
		if r.Lower != nil && err == nil {
			hasLower, err = true, s.narrow(r.Lower, 1)
		}
		if r.Upper != nil && err == nil {
			hasUpper, err = true, s.narrow(r.Upper, -1)
		}
	}
	if !hasLower && !hasUpper {
		return []bson.D{{}}, nil
	}
	if hasLower != hasUpper && err == nil {
		err = c.closeSpan(&s, hasLower)
	}
	for at := s.first; at <= s.last; at++ {
		var terms bson.A
		// An upper bound alone would match NaN in a clustered collection.
		for _, condition := range append(s.conditions[at], brackets[at].all...) {
			terms = append(terms, bson.D{{Key: idColumn, Value: bson.D{condition}}})
		}
		filters = append(filters, bson.D{{Key: "$and", Value: terms}})
	}
	return filters, err
}

// closeSpan ends an open side at the last bracket in use, to save a query for each of the others.
func (c *call) closeSpan(s *span, upper bool) error {
	id, err := c.idAt(bson.D{}, 0, upper)
	if id.IsZero() {
		s.last = -1
		return err
	}
	at, err := bracketOf(id)
	if upper {
		s.last = at
	} else {
		s.first = at
	}
	return err
}
