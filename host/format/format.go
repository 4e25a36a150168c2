// Package format writes rows as Parquet or CSV files, and reads them back to check them.
package format

import (
	"io"

	"github.com/rivet-export/rivet/host/csv"
	"github.com/rivet-export/rivet/host/parquet"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

// The formats.
const (
	Parquet = "parquet"
	CSV     = "csv"
)

// Options says how files are written. CSV uses only MaxFileBytes.
type Options struct {
	Format string
	// ScratchDir is where a row group waits until it is whole.
	ScratchDir string
	// Codec is zstd, snappy, gzip, lz4 or none. A nil Level is the codec's usual one.
	Codec string
	Level *int
	// MaxFileBytes, if set, is the size at which a file is Full.
	MaxFileBytes int64
	// RowGroupRows, if set, is the exact number of rows in a row group.
	RowGroupRows int64
	// RowGroupBytes, if set, is a target in uncompressed bytes, within 1,000 to 10,000,000 rows.
	RowGroupBytes int64
	// MaxRowGroupBytes, if set, is a cap in uncompressed bytes that beats both.
	MaxRowGroupBytes int64
}

// Encoder writes one file after another. Equal rows in equal order give equal bytes,
// however they are split into batches. It is not safe for concurrent use.
type Encoder interface {
	// Begin starts a file, dropping any that failed or was not ended. Until End or the next
	// Begin, w may be written to in the background.
	Begin(w io.Writer) error
	// Write takes rows from to to and keeps no reference to b. It takes fewer, perhaps
	// none, only if the file is Full. Every file takes at least one row.
	Write(b column.Batch, from, to int) (taken int, err error)
	// Full reports whether the file has reached MaxFileBytes.
	Full() bool
	// End finishes the file.
	End() error
	// Close waits for background work and frees the encoder's memory.
	Close()
}

// NewEncoder makes an encoder for rows of the given columns.
func NewEncoder(o Options, fields []column.Field) (Encoder, error) {
	if len(fields) == 0 {
		return nil, fail.Permanent.Errorf("a file needs at least one column")
	}
	for _, f := range fields {
		if err := f.Type.Check(); err != nil {
			return nil, fail.Permanent.Errorf("column %q: %w", f.Name, err)
		}
	}
	switch o.Format {
	case CSV:
		return csv.NewWriter(fields, o.MaxFileBytes), nil
	case Parquet:
		w, err := parquet.NewWriter(fields, parquet.Options{
			ScratchDir: o.ScratchDir, Codec: o.Codec, Level: o.Level, MaxFileBytes: o.MaxFileBytes,
			RowGroupRows: o.RowGroupRows, RowGroupBytes: o.RowGroupBytes, MaxRowGroupBytes: o.MaxRowGroupBytes,
		})
		if err != nil {
			return nil, err
		}
		return w, nil
	}
	return nil, unknownFormat(o.Format)
}

func unknownFormat(name string) error {
	return fail.Permanent.Errorf("there is no format %q", name).WithRemedy("use parquet or csv")
}
