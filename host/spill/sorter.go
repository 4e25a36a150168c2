package spill

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/host/scratch"
)

// Sorter gathers hashes and returns them in order. It is not safe for concurrent use.
type Sorter struct {
	// runLength hashes are sorted in memory at a time, and fanIn runs merged at a time.
	runLength, fanIn int

	pending []xxh3.Uint128
	buckets bucketSorter
	scratch scratch.File
	runs    []run
	count   int64
	// err is the first failure. It stays, so that lost hashes are never taken for none.
	err error
}

// run is the byte range of some sorted hashes in a scratch file.
type run struct{ start, end int64 }

// NewSorter returns an empty Sorter that spills into dir, making it if need be.
func NewSorter(dir string) *Sorter {
	return &Sorter{runLength: 1 << 17, fanIn: 64, scratch: scratch.File{Dir: dir}}
}

// Add adds one occurrence of h. [Sorter.Sorted] repeats any error that it returns.
func (s *Sorter) Add(h xxh3.Uint128) error {
	if len(s.pending) == s.runLength {
		s.spill()
	} else if n := len(s.pending); n == cap(s.pending) {
		// append's small steps would leave four times the buffer as garbage.
		s.pending = append(make([]xxh3.Uint128, 0, min(max(4*n, 512), s.runLength)), s.pending...)
	}
	s.pending = append(s.pending, h)
	s.count++
	return s.err
}

// Len is the number of hashes added.
func (s *Sorter) Len() int64 { return s.count }

// Sorted yields the hashes added so far, repeats included. It may be used more
// than once, and Add may be called between uses.
func (s *Sorter) Sorted() Hashes {
	return func(yield func(xxh3.Uint128, error) bool) {
		if len(s.runs) > 0 && len(s.pending) > 0 {
			s.spill()
		}
		for s.err == nil && len(s.runs) > s.fanIn {
			s.err = s.mergePass()
		}
		switch {
		case s.err != nil:
			yield(xxh3.Uint128{}, s.err)
		case len(s.runs) > 0:
			merge(&s.scratch, s.runs)(yield)
		default:
			s.buckets.sort(s.pending)(yield)
		}
	}
}

// Close frees the scratch space.
func (s *Sorter) Close() error { return s.scratch.Close() }

func (s *Sorter) spill() {
	if s.err == nil {
		var written run
		written, s.err = writeRun(&s.scratch, s.buckets.sort(s.pending))
		s.runs = append(s.runs, written)
	}
	s.pending = s.pending[:0]
}

// mergePass leaves fewer and longer runs, in a new file.
func (s *Sorter) mergePass() error {
	next := scratch.File{Dir: s.scratch.Dir}
	defer next.Close()
	var runs []run
	for group := range slices.Chunk(s.runs, s.fanIn) {
		merged, err := writeRun(&next, merge(&s.scratch, group))
		if err != nil {
			return err
		}
		runs = append(runs, merged)
	}
	s.scratch, next, s.runs = next, s.scratch, runs
	return nil
}

func writeRun(to *scratch.File, sorted Hashes) (run, error) {
	start, buffer := to.Size(), make([]byte, 0, writeSize)
	for block, err := range encode(sorted, func() []byte { return buffer }) {
		if err == nil {
			err = to.Append(block)
		}
		if err != nil {
			return run{}, err
		}
	}
	return run{start, to.Size()}, nil
}

// bucketSorter keeps its buffers from one sort to the next.
type bucketSorter struct {
	sorted []xxh3.Uint128
	ends   []uint32
}

// sort deals hashes into buckets by their top bits. Uniform hashes are then
// nearly in order, and an insertion sort finishes in linear time.
func (b *bucketSorter) sort(hashes []xxh3.Uint128) Hashes {
	const crowded = 24
	width := max(bits.Len(uint(len(hashes)))-1, 0)
	shift := 64 - width
	b.sorted = slices.Grow(b.sorted[:0], len(hashes))[:len(hashes)]
	b.ends = append(b.ends[:0], make([]uint32, 1<<width)...)
	sorted, ends := b.sorted, b.ends

	for _, h := range hashes {
		ends[h.Hi>>shift]++
	}
	var crowds [][]xxh3.Uint128
	var start uint32
	for bucket, size := range ends {
		if size > crowded {
			crowds = append(crowds, sorted[start:start+size])
		}
		ends[bucket] = start
		start += size
	}
	for _, h := range hashes {
		end := &ends[h.Hi>>shift]
		sorted[*end] = h
		*end++
	}
	for _, crowd := range crowds {
		slices.SortFunc(crowd, compare)
	}
	for i, h := range sorted {
		for ; i > 0 && less(h, sorted[i-1]); i-- {
			sorted[i] = sorted[i-1]
		}
		sorted[i] = h
	}
	return func(yield func(xxh3.Uint128, error) bool) {
		for _, h := range sorted {
			if !yield(h, nil) {
				return
			}
		}
	}
}
