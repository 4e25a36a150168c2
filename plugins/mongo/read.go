package main

import (
	"cmp"
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
)

const (
	// fetchBytes is what a reply should weigh. The server would send 16 MB, and the driver
	// allocates each reply anew.
	fetchBytes = 2 << 20
	// widthUntilKnown keeps the first reply small where there are no statistics.
	widthUntilKnown = 64 << 10
)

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
		r := reader{call: c, rows: newRows(out, s.JSON == "canonical"), width: int(cmp.Or(q.Schema.RowBytes, widthUntilKnown))}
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

// reader copies the documents of cursors to rows.
type reader struct {
	*call
	rows *rows
	// width is the mean size of the latest documents.
	width int
	found bool
}

func (r *reader) batchSize() int32 {
	return int32(min(r.rows.out.FetchRows(), max(fetchBytes/r.width, 1)))
}

func (r *reader) scan(filter bson.D, find *options.FindOptionsBuilder) error {
	var cursor *mongo.Cursor
	err := r.request(func(ctx context.Context) (err error) {
		cursor, err = r.collection.Find(ctx, filter, find.SetBatchSize(r.batchSize()))
		return err
	})
	if err != nil {
		return err
	}
	defer cleanUp(r.ctx, cursor.Close)
	for {
		var more bool
		err := r.request(func(ctx context.Context) error {
			more = cursor.Next(ctx)
			return cursor.Err()
		})
		if !more {
			return err
		}
		if err := r.drain(cursor); err != nil {
			return err
		}
		cursor.SetBatchSize(r.batchSize())
	}
}

// drain writes the cursor's current document, and the rest of that reply.
func (r *reader) drain(cursor *mongo.Cursor) error {
	documents, size := 0, 0
	for more := true; more; more = cursor.RemainingBatchLength() > 0 && cursor.Next(r.ctx) {
		if err := r.rows.write(cursor.Current); err != nil {
			return err
		}
		documents, size = documents+1, size+len(cursor.Current)
	}
	r.found, r.width = true, size/documents
	return r.rows.out.EndRows()
}
