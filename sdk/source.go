// Package sdk is all that a Rivet source plugin needs. Implement [Source], and any
// of the optional interfaces, and call [ServeSource] from main.
//
// Settings are the struct's fields with a config tag: `config:"name"`, with
// ",required" or ",secret" after the name, and optional `choices:"a,b"` and `doc:"..."`
// tags. A field is a string, a bool, a number or a []string, and its value when
// ServeSource is called is its default. The host checks them under source.<name>.
//
// Settings are filled and Open is called before anything else. After that, calls may
// overlap. When a context is cancelled, stop the work on the server too. An error is
// permanent unless package fail gave it another class; only transient ones are retried.
package sdk

import (
	"context"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/model"
)

// Source reads rows.
type Source interface {
	// Schema describes q without reading its rows.
	Schema(ctx context.Context, q Query) (Schema, error)
	// Read writes the rows of q to out, from one snapshot if the source has them.
	Read(ctx context.Context, q Query, out *Writer) error
}

// Opener is a source that connects. Open is called again only after it failed.
// A source that is also an io.Closer is closed before the process exits.
type Opener interface {
	Open(ctx context.Context, c Connection) (Opened, error)
}

// Seeker is a source whose Read honours Query.Ranges. With it the host offers every
// mode: chunked, parallel, incremental, time window, resume and reconcile.
type Seeker interface {
	// Seek orders the rows of q by the key of its first range, which has no NULLs,
	// skips offset of them and returns the next one's key (see Bound), or nil.
	Seek(ctx context.Context, q Query, offset int64, descending bool) ([]string, error)
}

// Counter is a source that counts rows faster than it reads them.
type Counter interface {
	Count(ctx context.Context, q Query) (int64, error)
}

// Snapshotter is a source that can read one snapshot over several connections.
type Snapshotter interface {
	// Snapshot cuts q into at most n shares and passes them to hold, which returns
	// when the host has read them. The snapshot must live until then.
	Snapshot(ctx context.Context, q Query, n int, hold func(Shares) error) error
}

// Prober is a source that reports its clock and load. Without it the host uses its own clock.
type Prober interface {
	Probe(ctx context.Context) (Probe, error)
}

// The values that a source receives and returns. Package model documents them.
type (
	Query  = model.Query
	Schema = model.Schema
	Paging = model.Paging
	Key    = model.Key
	Bound  = model.Bound
	Range  = model.Range
	Opened = model.Opened
	Shares = model.Shares
	Probe  = model.Probe
	// Column is a column's name and type.
	Column = column.Field
)

// The values of Range.Nulls.
const (
	NoNulls   = model.NoNulls
	WithNulls = model.WithNulls
	OnlyNulls = model.OnlyNulls
)

// Columns is a schema with no keys or estimates.
func Columns(columns ...Column) Schema { return Schema{Columns: columns} }

// Of is a column of any kind that takes no parameters.
func Of(name string, kind column.Kind) Column {
	return Column{Name: name, Type: column.Type{Kind: kind}}
}

// Bool is a bool column.
func Bool(name string) Column { return Of(name, column.Bool) }

// Int64 is an int8 column.
func Int64(name string) Column { return Of(name, column.Int64) }

// Float64 is a float8 column.
func Float64(name string) Column { return Of(name, column.Float64) }

// Text is a text column.
func Text(name string) Column { return Of(name, column.Text) }

// Timestamp is a column of instants, in microseconds.
func Timestamp(name string) Column { return Of(name, column.TimestampTZ) }

// Decimal is a decimal(precision, scale) column.
func Decimal(name string, precision, scale int32) Column {
	return Column{Name: name, Type: column.DecimalOf(precision, scale)}
}
