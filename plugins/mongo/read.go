package main

import (
	"cmp"
	"context"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
)

// widthUntilKnown keeps the first reply small where there are no statistics.
const widthUntilKnown = 64 << 10

func (s *source) Read(ctx context.Context, q sdk.Query, out *sdk.Writer) error {
	return s.within(ctx, q, func(c *call) error {
		filters, err := c.filters(q.Ranges)
		if err != nil {
			return err
		}
		find := options.Find()
		// The server refuses the option for a view or a time series, which have no key.
		if s.NoCursorTimeout && len(q.Schema.Keys) > 0 {
			find.SetNoCursorTimeout(true)
		}
		if len(q.Ranges) > 0 {
			find.SetSort(byID).SetHint(byID)
		}
		if column.Index(out.Fields(), documentColumn) < 0 {
			find.SetProjection(byID)
		}
		r := scanner{call: c, rows: newRows(out, s.JSON == "canonical"), width: int(cmp.Or(q.Schema.RowBytes, widthUntilKnown))}
		for _, filter := range filters {
			if err := r.scan(filter, find); err != nil {
				return err
			}
		}
		if !r.found {
			// The server takes a collection that was dropped for an empty one.
			if _, err := c.resolve(quoted(q.Schema.Table)); err != nil {
				return err
			}
		}
		if out.WantsCount() {
			rows, err := c.count(filters...)
			out.SetCount(rows)
			return err
		}
		return nil
	})
}
