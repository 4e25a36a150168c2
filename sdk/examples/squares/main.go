// Command squares is the smallest source: it needs no connection, and makes up its rows.
package main

import (
	"context"

	"github.com/rivet-export/rivet/sdk"
)

type squares struct {
	Count int64 `config:"count,required" doc:"How many rows to make"`
}

func (s *squares) Schema(context.Context, sdk.Query) (sdk.Schema, error) {
	return sdk.Columns(sdk.Int64("n"), sdk.Int64("square")), nil
}

func (s *squares) Read(_ context.Context, _ sdk.Query, out *sdk.Writer) error {
	for n := range s.Count {
		// Row waits when the host is slow and fails once the run is cancelled.
		if err := out.Row(n, n*n); err != nil {
			return err
		}
	}
	return nil
}

func main() { sdk.ServeSource("squares", &squares{}) }
