package main

import (
	"math"
	"slices"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
	"github.com/rivet-export/rivet/sdk/fail"
)

var byKey = sdk.Key{Columns: []string{idColumn}}

// nan has the bits that an index gives back, so that Seek spells it one way.
var nan = math.Float64frombits(0x7FF8 << 48)

var everyID = []any{
	bson.MinKey{}, nil, nan, math.Inf(-1), int64(math.MinInt64), -1.5, 0, 1, ct.Must(bson.ParseDecimal128("1.10")), int64(1)<<53 + 1, math.Inf(1),
	"", "1", "B", "a", "a\x00b", "a\xff", bson.Symbol("c"), "é", "$_id", "bson:00",
	bson.D{}, doc("a", nan), doc("a", 1), doc("a", "Z"), doc("a", "y", "b", bson.A{1}), doc("$ref", "c", "$id", 1),
	bson.Binary{}, bson.Binary{Subtype: 4, Data: make([]byte, 16)}, bson.Binary{Data: []byte{255}}, bson.Binary{Subtype: 2, Data: []byte{1}},
	bson.ObjectID{}, bson.ObjectID{255}, false, true, bson.DateTime(math.MinInt64), bson.DateTime(-1), bson.DateTime(5), bson.DateTime(math.MaxInt64),
	bson.Timestamp{T: 1}, bson.Timestamp{T: math.MaxUint32, I: 1}, bson.DBPointer{DB: "a.b"}, bson.DBPointer{DB: "a.c"},
	bson.JavaScript("a"), bson.JavaScript("b"), bson.CodeWithScope{Code: "a", Scope: doc("x", 1)}, bson.MaxKey{},
}

func TestRangesFollowTheIndexAcrossTypes(t *testing.T) {
	clustered, caseless := []any{"clusteredIndex", doc("key", byID, "unique", true)}, []any{"collation", doc("locale", "en", "strength", 2)}
	for name, options := range map[string][]any{"plain": nil, "collated": caseless, "clustered": clustered} {
		t.Run(name, func(t *testing.T) {
			d := newDatabase(t, "")
			d.command(append([]any{"create", "c"}, options...)...)
			var documents []any
			for i, id := range everyID {
				// A server cannot keep a symbol in a collated index.
				if _, symbol := id.(bson.Symbol); !symbol || name != "collated" {
					documents = append(documents, doc("_id", id, "i", i))
				}
			}
			d.insert("c", documents...)
			q, raw := d.Table("c"), sdk.Of(documentColumn, column.Binary)
			// With no bounds, the read is one scan of the index.
			all := d.Rows(q.Within(sdk.Range{Key: byKey}), raw)
			ct.Equal(t, "documents", len(all), len(documents))
			var keys [][]string
			for i := range all {
				keys = append(keys, ct.Must(d.Seek(t.Context(), q.Within(sdk.Range{Key: byKey}), int64(i), false)))
			}
			for i, key := range keys {
				below := d.Rows(q.Within(sdk.Range{Key: byKey, Upper: &sdk.Bound{Values: key, Inclusive: true}}), raw)
				above := d.Rows(q.Within(sdk.Range{Key: byKey, Lower: &sdk.Bound{Values: key}}), raw)
				if !slices.Equal(below, all[:i+1]) || !slices.Equal(above, all[i+1:]) {
					t.Fatalf("up to %s:\n%q\nabove it:\n%q", key, below, above)
				}
			}
			rapid.Check(t, func(t *rapid.T) {
				part, first, end := q, 0, len(all)
				for range rapid.IntRange(1, 2).Draw(t, "ranges") {
					r := sdk.Range{Key: byKey}
					if i := rapid.IntRange(-1, len(all)-1).Draw(t, "lower"); i >= 0 {
						r.Lower = &sdk.Bound{Values: keys[i], Inclusive: rapid.Bool().Draw(t, "inclusive")}
						first = max(first, i+map[bool]int{false: 1}[r.Lower.Inclusive])
					}
					if i := len(all) - rapid.IntRange(0, len(all)).Draw(t, "upper"); i < len(all) {
						r.Upper = &sdk.Bound{Values: keys[i], Inclusive: rapid.Bool().Draw(t, "inclusive")}
						end = min(end, i+map[bool]int{true: 1}[r.Upper.Inclusive])
					}
					part = part.Within(r)
				}
				end = max(end, first)
				rows, counted, err := d.TryRows(part, client.ReadOptions{Fields: []sdk.Column{raw}, Count: true})
				if err != nil || !slices.Equal(rows, all[first:end]) || counted.GetSourceRows() != int64(end-first) {
					t.Fatalf("got %q, %v, %v; want %q", rows, counted, err, all[first:end])
				}
				want, offset, descending := append([][]string{}, keys[first:end]...), rapid.IntRange(0, end-first).Draw(t, "offset"), rapid.Bool().Draw(t, "descending")
				if descending {
					slices.Reverse(want)
				}
				if got := ct.Must(d.Seek(t.Context(), part, int64(offset), descending)); !slices.Equal(got, append(want, nil)[offset]) {
					t.Fatalf("Seek gave %q among %q", got, want)
				}
			})
		})
	}
}

func TestAPageExaminesOnlyItsOwnKeys(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", 2000, 0)
	d.insert("c", doc("_id", "last"))
	q := d.Table("c")
	d.command("profile", 2)
	rest := q.Within(sdk.Range{Key: byKey, Lower: &sdk.Bound{Values: []string{`{"$numberInt":"999"}`}}, Upper: &sdk.Bound{Values: []string{`"last"`}}})
	end := ct.Must(d.Seek(t.Context(), rest, 9, false))
	ct.Equal(t, "rows", len(d.Rows(rest.Within(sdk.Range{Key: byKey, Upper: &sdk.Bound{Values: end, Inclusive: true}}))), 10)
	d.command("profile", 0)
	var profile []struct{ KeysExamined, DocsExamined int }
	cursor := ct.Must(d.db.Collection("system.profile").Find(t.Context(), doc("op", "query")))
	ct.Equal(t, "error", cursor.All(t.Context(), &profile), nil)
	if len(profile) != 2 || profile[0].KeysExamined > 11 || profile[0].DocsExamined > 0 || profile[1].KeysExamined > 11 {
		t.Errorf("the seek and the read examined %+v", profile)
	}
}

func TestBadRanges(t *testing.T) {
	d := newDatabase(t, "")
	d.fill("c", 1, 0)
	for _, text := range []string{"", "{", "bson:", "bson:10ff"} {
		_, err := d.Count(t.Context(), d.Table("c").Within(sdk.Range{Key: byKey, Lower: &sdk.Bound{Values: []string{text}}}))
		ct.FailsWith(t, err, fail.Permanent, "is not an _id")
	}
	_, err := d.Count(t.Context(), d.Table("c").Within(sdk.Range{Key: sdk.Key{Columns: []string{documentColumn}}}))
	ct.FailsWith(t, err, fail.Permanent, "_id only")
}
