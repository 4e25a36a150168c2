// Package parquet writes Parquet files from column vectors, and reads those files back.
//
// Rows are added to open pages as they come, but every decision (an encoding, or the end
// of a page, a row group or a file) waits for a checkpoint, whose place depends on the
// rows alone. So the bytes do not depend on how the rows were split into batches.
package parquet

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"sort"

	"github.com/parquet-go/parquet-go/format"

	"github.com/rivet-export/rivet/host/codec"
	"github.com/rivet-export/rivet/host/scratch"
	"github.com/rivet-export/rivet/sdk/column"
)

const (
	checkpointRows  = 8192
	checkpointBytes = 512 << 10

	// The columns share these two budgets, each within the limits below.
	pageBudget, dictionaryBudget     = 3 << 20, 4 << 20
	maxPageBytes, maxDictionaryBytes = 256 << 10, 1 << 20
	minShareBytes                    = 2 << 10
	// Above level 1, zstd only gains in pages this many times larger.
	largePageFactor = 4

	// A row group waits in scratch space, compressed, until it ends.
	defaultGroupRows, defaultGroupStoredBytes = 1 << 20, 32 << 20
	minTargetRows, maxTargetRows              = 1000, 10_000_000
)

// Options are those of the format package.
type Options struct {
	Codec, ScratchDir                                           string
	Level                                                       *int
	MaxFileBytes, RowGroupRows, RowGroupBytes, MaxRowGroupBytes int64
}

var codecIDs = map[string]format.CompressionCodec{
	"zstd": format.Zstd, "snappy": format.Snappy, "gzip": format.Gzip, "lz4": format.Lz4Raw, "none": format.Uncompressed,
}

// Writer writes one file after another. The format package's Encoder documents its methods.
type Writer struct {
	options Options
	workspace
	columns []columnWriter
	footer  footer
	// stepBytes of rows lead to a checkpoint.
	stepBytes int64

	// out belongs to flusher until it has been waited for.
	out     *bufio.Writer
	flusher flusher
	offset  int64
	full    bool
	// The rows in the open row group, and those since the last checkpoint.
	group, step extent
}

// extent measures rows, in the bytes of column.Batch.Size.
type extent struct{ rows, bytes int64 }

// NewWriter makes a writer for at least one field, all of valid types.
func NewWriter(fields []column.Field, o Options) (_ *Writer, err error) {
	w := &Writer{options: o, columns: make([]columnWriter, len(fields)), stepBytes: checkpointBytes}
	if w.pages.codec, err = codec.Get(o.Codec, o.Level); err != nil {
		return nil, err
	}
	if o.MaxFileBytes > 0 {
		w.stepBytes = min(max(o.MaxFileBytes/32, 1), checkpointBytes)
	}
	shares, pageFactor := 0, 1
	if o.Codec == "zstd" && o.Level != nil && *o.Level > 1 {
		pageFactor = largePageFactor
	}
	for _, f := range fields {
		shares += sharesOf(f.Type)
	}
	for i, f := range fields {
		w.columns[i] = columnWriter{
			leaf: leafOf(f), workspace: &w.workspace,
			pageLimit:       min(max(pageFactor*pageBudget*sharesOf(f.Type)/shares, minShareBytes), pageFactor*maxPageBytes),
			dictionaryLimit: min(max(dictionaryBudget*sharesOf(f.Type)/shares, minShareBytes), maxDictionaryBytes),
		}
	}
	w.out = bufio.NewWriterSize(nil, 128<<10)
	w.pages.store, w.flusher.store = &pageStore{file: scratch.File{Dir: o.ScratchDir}}, &pageStore{file: scratch.File{Dir: o.ScratchDir}}
	w.footer, err = newFooter(fields)
	return w, err
}

// sharesOf favours byte strings, which compress better in larger pages.
func sharesOf(t column.Type) int {
	if t.Kind.IsBytes() || t.Kind == column.List {
		return 4
	}
	return 1
}

// Begin starts a file.
func (w *Writer) Begin(out io.Writer) error {
	_ = w.flusher.wait() // for a file that is being dropped
	w.out.Reset(out)
	w.footer.reset()
	w.offset, w.full = int64(len(magic)), false
	w.startGroup()
	_, err := w.out.WriteString(magic)
	return err
}

func (w *Writer) startGroup() {
	w.pages.reset()
	w.group, w.step = extent{}, extent{}
	for i := range w.columns {
		if len(w.footer.groups)%groupsPerChoice == 0 {
			w.columns[i].choice = choice{}
		}
		w.columns[i].startChunk()
	}
}

// Write takes rows from to to, or as many as the file has room for.
func (w *Writer) Write(b column.Batch, from, to int) (taken int, err error) {
	for from+taken < to && !w.full && err == nil {
		at := from + taken
		n, endsGroup := w.plan(b, at, to)
		for i := range w.columns {
			if err := w.columns[i].add(b[i], at, at+n); err != nil {
				return taken, fmt.Errorf("cannot write column %q: %w", w.columns[i].Name, err)
			}
		}
		size := int64(b.Size(at, at+n))
		w.group = extent{w.group.rows + int64(n), w.group.bytes + size}
		w.step = extent{w.step.rows + int64(n), w.step.bytes + size}
		if taken += n; endsGroup || w.step.rows == checkpointRows || w.step.bytes >= w.stepBytes {
			err = w.checkpoint(endsGroup)
		}
	}
	return taken, err
}

// plan counts the rows up to the next checkpoint or to, and tells if the row group ends there.
func (w *Writer) plan(b column.Batch, from, to int) (n int, endsGroup bool) {
	n = min(to-from, checkpointRows-int(w.step.rows))
	// reaching counts the rows that bring size more bytes, or is above n if n rows do not.
	reaching := func(size int64) int64 {
		if int64(b.Size(from, from+n)) < size {
			return math.MaxInt32
		}
		return int64(sort.Search(n, func(rows int) bool { return int64(b.Size(from, from+rows)) >= size }))
	}
	n = int(min(int64(n), reaching(w.stepBytes-w.step.bytes)))

	o, rows := w.options, w.group.rows
	end := defaultGroupRows - rows
	if o.RowGroupRows > 0 {
		end = o.RowGroupRows - rows
	} else if o.RowGroupBytes > 0 {
		end = min(max(reaching(o.RowGroupBytes-w.group.bytes), minTargetRows-rows), maxTargetRows-rows)
	}
	if o.MaxRowGroupBytes > 0 && o.MaxRowGroupBytes < math.MaxInt64 {
		// A row that passes the cap starts the next group, unless it is the first.
		end = min(end, max(reaching(o.MaxRowGroupBytes-w.group.bytes+1)-1, 1-rows, 0))
	}
	return int(min(int64(n), end)), end <= int64(n)
}

func (w *Writer) checkpoint(endsGroup bool) (err error) {
	w.step = extent{}
	byDefault := w.options.RowGroupRows <= 0 && w.options.RowGroupBytes <= 0
	if endsGroup || byDefault && w.pages.store.size() >= defaultGroupStoredBytes {
		err = w.endGroup()
	} else {
		err = w.checkpointColumns(false)
	}
	// The file is full when another step or two might not fit. Only compressing tells for sure.
	limit := w.options.MaxFileBytes
	if err != nil || limit <= 0 || w.greatestSize()+w.stepBytes < limit {
		return err
	}
	if err = w.checkpointColumns(true); err == nil {
		err = w.pages.drain()
	}
	w.full = w.greatestSize()+2*w.stepBytes >= limit
	return err
}

func (w *Writer) checkpointColumns(flush bool) error {
	for i := range w.columns {
		if err := w.columns[i].checkpoint(flush); err != nil {
			return fmt.Errorf("cannot write column %q: %w", w.columns[i].Name, err)
		}
	}
	return nil
}

// greatestSize is about the file's size if it ended now and nothing pending compressed.
func (w *Writer) greatestSize() int64 {
	pending := w.pages.pendingBytes()
	for i := range w.columns {
		pending += w.columns[i].pendingBytes()
	}
	// Under a limit so small that the footer fills it, files of one row would help nobody.
	return w.offset + w.pages.store.size() + int64(pending) + min(w.footer.expectedBytes, w.options.MaxFileBytes/2)
}

func (w *Writer) endGroup() error {
	if w.group.rows == 0 {
		return nil
	}
	for i := range w.columns {
		if err := w.columns[i].endChunk(); err != nil {
			return fmt.Errorf("cannot write column %q: %w", w.columns[i].Name, err)
		}
	}
	if err := cmp.Or(w.pages.drain(), w.flusher.wait()); err != nil {
		return err
	}
	var pages []span
	group := rowGroup{Rows: w.group.rows, Offset: w.offset, StoredBytes: w.pages.store.size()}
	group.Columns = make([]format.ColumnChunk, len(w.columns))
	for i := range w.columns {
		c := &w.columns[i]
		pages = append(append(pages, c.chunk.dictionary), c.chunk.data...)
		group.Columns[i] = c.metadata(codecIDs[w.options.Codec], w.offset)
		group.UncompressedBytes += c.chunk.uncompressedBytes
		w.offset += c.chunk.storedBytes
	}
	w.pages.store = w.flusher.start(w.out, w.pages.store, pages)
	err := w.footer.add(&group)
	w.startGroup()
	return err
}

// Full reports whether the file takes no more rows.
func (w *Writer) Full() bool { return w.full }

// End writes the last row group and the footer.
func (w *Writer) End() error {
	if err := cmp.Or(w.endGroup(), w.flusher.wait()); err != nil {
		return err
	}
	return w.footer.write(w.out)
}

// Close waits for pages that are being compressed, and frees the writer's memory.
func (w *Writer) Close() {
	if w.out == nil {
		return
	}
	w.pages.reset()
	_ = w.flusher.wait()
	_, _ = w.pages.store.file.Close(), w.flusher.store.file.Close()
	*w = Writer{}
}
