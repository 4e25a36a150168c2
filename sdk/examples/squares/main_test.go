package main

import (
	"fmt"
	"testing"

	"github.com/rivet-export/rivet/sdk/conformance"
	"github.com/rivet-export/rivet/sdk/conformance/conformancetest"
)

func TestConformance(t *testing.T) {
	count := func(n int64) conformance.Relation {
		return conformance.Relation{Settings: fmt.Appendf(nil, `{"count": %d}`, n)}
	}
	conformancetest.Run(t, conformancetest.Build(t, "."), conformance.Fixture{
		Name: "squares",
		Types: &conformance.Types{Relation: count(3), Columns: []conformance.Column{
			{Name: "n", Type: "int8", Values: []any{"0", "1", "2"}},
			{Name: "square", Type: "int8", Values: []any{"0", "1", "4"}},
		}},
		Empty: new(count(0)),
		Large: &conformance.Large{Relation: count(100_000), Rows: 100_000},
		Bulk:  new(count(1 << 31)),
		Slow:  &conformance.Slow{Relation: count(1 << 50)},
	})
}
