package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/conformance"
	ct "github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

func (d *database) view(name, on string, stages ...any) {
	d.t.Helper()
	d.command("create", name, "viewOn", on, "pipeline", append(bson.A{}, stages...))
}

// slowView is a view that works for minutes before it gives a document.
func (d *database) slowView(name string) {
	d.fill("seed", 1, 0)
	repeat := []any{doc("$set", doc("n", doc("$range", bson.A{0, 2000}))), doc("$unwind", "$n")}
	d.view(name, "seed", append(slices.Repeat(repeat, 3), doc("$count", "n"))...)
}

func TestConformance(t *testing.T) {
	d := newDatabase(t, "")
	d.insert("types", doc("_id", bson.ObjectID{11: 0xAB}, "at", bson.DateTime(1500)), doc("_id", "é", "n", int64(1)<<60), doc("_id", 1.5, "a", bson.A{nil}))
	d.command("create", "empty")
	var large []any
	for i := range 3000 {
		id := []any{i, fmt.Sprint("k", i), bson.NewObjectID(), bson.DateTime(i), doc("a", i)}[i%5]
		large = append(large, doc("_id", id, "filler", strings.Repeat("x", 1300)))
	}
	d.insert("large", large...)
	d.view("bulk", "large", doc("$set", doc("n", doc("$range", bson.A{0, 1000}))), doc("$unwind", "$n"))
	d.slowView("slow")

	fixture := ct.OnServer(d.url, conformance.Fixture{
		Name: "mongo",
		Types: &conformance.Types{Relation: conformance.Relation{Table: "types"}, Columns: []conformance.Column{
			{Name: "_id", Type: "text", Values: []any{"0000000000000000000000ab", "é", "1.5"}},
			{Name: "document", Type: "json", Values: []any{
				`{"_id":{"$oid":"0000000000000000000000ab"},"at":{"$date":"1970-01-01T00:00:01.5Z"}}`,
				`{"_id":"é","n":1152921504606846976}`, `{"_id":1.5,"a":[null]}`,
			}},
		}},
		Empty:   &conformance.Relation{Table: "empty"},
		Large:   &conformance.Large{Relation: conformance.Relation{Table: "large"}, Rows: 3000, Keys: []sdk.Key{byKey}},
		Bulk:    &conformance.Relation{Table: "bulk"},
		Failing: &conformance.Relation{Table: "missing"},
		Slow:    &conformance.Slow{Relation: conformance.Relation{Table: "slow"}, TimesOut: true},
	})
	fixture.Unreachable.URL += "&serverSelectionTimeoutMS=200"
	ct.Run(t, binary, fixture)
	d.await(0, doc("ns", doc("$regex", "^"+d.db.Name())))
}
