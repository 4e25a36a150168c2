package sdk_test

import (
	"testing"
	"time"

	"github.com/rivet-export/rivet/sdk/client"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

func TestRowsThatTrickleInDoNotWaitForAFullBatch(t *testing.T) {
	plugin, q := open(t), model.Query{Table: "trickle", StatementTimeout: 30 * time.Millisecond}
	q.Schema, _ = plugin.Describe(t.Context(), q)
	batches := 0
	end, err := plugin.Read(t.Context(), q, client.ReadOptions{Fields: q.Schema.Columns}, func(column.Batch) error {
		batches++
		return nil
	})
	if err != nil || end.GetRows() != 3 || batches < 2 {
		t.Errorf("got %d rows in %d batches, and %v", end.GetRows(), batches, err)
	}
}
