package main

import (
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
)

var valueColumns = []sdk.Column{
	sdk.Int64("n"), sdk.Bool("b"), sdk.Float64("f"), sdk.Decimal("d", 5, 2), sdk.Timestamp("at"), sdk.Text("t"),
	{Name: "list", Type: column.ListOf(column.Type{Kind: column.Int32})},
}

// writeValues writes the same two rows with Row or with Batch.
func writeValues(q sdk.Query, out *sdk.Writer) error {
	if q.Table == "rows" {
		if err := out.Row(70000, true, 0.5, "1.25", time.Date(2024, 2, 29, 1, 2, 3, 0, time.UTC), "0123456789abcdef", []*int{new(1), nil}); err != nil {
			return err
		}
		return out.Row(2, nil, nil, nil, nil, nil, nil)
	}
	record, _, err := array.RecordFromJSON(memory.DefaultAllocator, column.ArrowSchema(valueColumns), strings.NewReader(`[
		{"n": 0, "t": "left out", "list": [9, 9, 9]},
		{"n": 70000, "b": true, "f": 0.5, "d": "1.25", "at": "2024-02-29T01:02:03Z", "t": "0123456789abcdef", "list": [1, null]},
		{"n": 2}]`))
	if err != nil {
		return err
	}
	defer record.Release()
	slice := record.NewSlice(1, 3)
	defer slice.Release()
	return out.Batch(slice)
}
