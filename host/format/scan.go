package format

import (
	"context"
	"errors"
	"io"

	"github.com/rivet-export/rivet/host/csv"
	"github.com/rivet-export/rivet/host/parquet"
	"github.com/rivet-export/rivet/sdk/fail"
)

// Scan reads back every value of a file that an Encoder wrote, in bounded memory.
// Damage is an Integrity error; an error of r or ctx is returned as it is.
func Scan(ctx context.Context, format string, r io.ReaderAt, size int64) (rows int64, sum Checksum, err error) {
	file := &watchedFile{ctx: ctx, r: r}
	switch format {
	case Parquet:
		rows, sum, err = scanParquet(file, size)
	case CSV:
		rows, sum, err = scanCSV(io.NewSectionReader(file, 0, size))
	default:
		return 0, Checksum{}, unknownFormat(format)
	}
	switch {
	case file.err != nil:
		return 0, Checksum{}, file.err
	case err != nil:
		return 0, Checksum{}, fail.Integrity.Errorf("the file is damaged: %w", err)
	}
	return rows, sum, nil
}

// watchedFile tells a failure to read from damage in what was read.
type watchedFile struct {
	ctx context.Context
	r   io.ReaderAt
	err error
}

func (f *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		f.err = err
		return 0, err
	}
	n, err := f.r.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

func scanParquet(r io.ReaderAt, size int64) (rows int64, sum Checksum, err error) {
	reader, err := parquet.NewReader(r, size)
	if err != nil {
		return 0, sum, err
	}
	summer := NewSummer(Parquet, reader.Fields())
	for {
		b, err := reader.Next()
		if b == nil {
			return rows, summer.Sum(), err
		}
		summer.Add(b, 0, b.Rows())
		rows += int64(b.Rows())
	}
}

func scanCSV(r io.Reader) (rows int64, sum Checksum, err error) {
	scanner, err := csv.NewScanner(r, metaColumns)
	if err != nil {
		return 0, sum, err
	}
	for ; ; rows++ {
		digest, err := scanner.Next()
		if errors.Is(err, io.EOF) {
			return rows, sum, nil
		} else if err != nil {
			return rows, sum, err
		}
		sum.Add(Checksum(digest))
	}
}
