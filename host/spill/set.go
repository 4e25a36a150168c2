package spill

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/host/scratch"

	"github.com/rivet-export/rivet/sdk/fail"
)

// A Set's table alternates counts and distinct hashes: 0, hash, count, hash,
// count and so on. Each count is the number of occurrences before it, so the
// two beside a hash bound its bits in Set.taken.
const (
	countSize  = 8
	recordSize = countSize + hashSize
)

type setLimits struct {
	// memory is the most bytes of table that stay in memory.
	memory int
	// index is the most hashes in the index, and is even.
	index int
	// window is the number of records in one read.
	window int64
}

// Set is a fixed multiset whose occurrences can be taken one by one. Beyond a
// few MiB it needs one bit for each. It is safe for concurrent use.
type Set struct {
	limits setLimits
	// table is the whole table, or once that has spilled, a buffer.
	table           []byte
	scratch         scratch.File
	distinct, count int64
	// index holds every stride-th distinct hash.
	index  []xxh3.Uint128
	stride int64
	last   xxh3.Uint128

	mu    sync.Mutex
	taken []uint64
}

// NewSet reads sorted to its end, spilling into dir.
func NewSet(dir string, sorted Hashes) (*Set, error) {
	return newSet(dir, sorted, setLimits{memory: 2 << 20, index: 1 << 16, window: 64})
}

func newSet(dir string, sorted Hashes, limits setLimits) (*Set, error) {
	s := &Set{limits: limits, scratch: scratch.File{Dir: dir}, stride: limits.window}
	if err := s.fill(sorted); err != nil {
		s.Close()
		return nil, err
	}
	s.taken = make([]uint64, (s.count+63)/64)
	return s, nil
}

func (s *Set) fill(sorted Hashes) error {
	for h, err := range sorted {
		if err == nil && (s.count == 0 || h != s.last) {
			err = s.addDistinct(h)
		}
		if err != nil {
			return err
		}
		s.count++
	}
	s.table = binary.BigEndian.AppendUint64(s.table, uint64(s.count))
	if s.scratch.Size() == 0 {
		return nil
	}
	tail := s.table
	s.table = make([]byte, s.limits.window*recordSize+countSize)
	return s.scratch.Append(tail)
}

func (s *Set) addDistinct(h xxh3.Uint128) error {
	if less(h, s.last) {
		return fail.Bug.Errorf("%w", errUnsorted)
	}
	if len(s.table) >= s.limits.memory {
		if err := s.scratch.Append(s.table); err != nil {
			return err
		}
		s.table = s.table[:0]
	}
	if s.distinct == int64(len(s.index))*s.stride {
		if len(s.index) == s.limits.index {
			s.thinIndex()
		}
		s.index = append(s.index, h)
	}
	s.table = appendHash(binary.BigEndian.AppendUint64(s.table, uint64(s.count)), h)
	s.last = h
	s.distinct++
	return nil
}

func (s *Set) thinIndex() {
	half := len(s.index) / 2
	for i := range half {
		s.index[i] = s.index[2*i]
	}
	s.index, s.stride = s.index[:half], 2*s.stride
}

// Len is the number of occurrences, taken or not.
func (s *Set) Len() int64 { return s.count }

// Take consumes one occurrence of h, and reports whether any was left.
func (s *Set) Take(h xxh3.Uint128) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, end, err := s.find(h)
	// Occurrences are taken in order, so bisection finds the first that is left.
	next := first + int64(sort.Search(int(end-first), func(i int) bool {
		bit := first + int64(i)
		return s.taken[bit/64]&(1<<(bit%64)) == 0
	}))
	if next == end {
		return false, err
	}
	s.taken[next/64] |= 1 << (next % 64)
	return true, nil
}

// Reset puts back all that was taken.
func (s *Set) Reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.taken)
}

// Close frees the scratch space.
func (s *Set) Close() error { return s.scratch.Close() }

// find returns the range of h's occurrences, which is empty if it has none.
func (s *Set) find(h xxh3.Uint128) (first, end int64, err error) {
	page, exact := slices.BinarySearchFunc(s.index, h, compare)
	if !exact {
		page--
	}
	if page < 0 || less(s.last, h) {
		return 0, 0, nil
	}
	// h can only be among the records from lo to hi, whose hashes lie from floor to ceiling.
	lo, hi := int64(page)*s.stride, min(int64(page+1)*s.stride, s.distinct)
	floor, ceiling := s.index[page], s.last
	if page+1 < len(s.index) {
		ceiling = s.index[page+1]
	}
	for reads := 0; lo < hi; reads++ {
		// Uniform hashes are where their value suggests. Others are bisected.
		share := 0.5
		if reads < 3 && ceiling.Hi > floor.Hi {
			share = float64(h.Hi-floor.Hi) / float64(ceiling.Hi-floor.Hi)
		}
		n := min(s.limits.window, hi-lo)
		start := min(max(lo+int64(share*float64(hi-lo))-n/2, lo), hi-n)
		records, err := s.records(start, n)
		if err != nil {
			return 0, 0, err
		}
		hashOf := func(i int) xxh3.Uint128 { return hashAt(records[i*recordSize+countSize:]) }
		switch i, found := sort.Find(int(n), func(i int) int { return compare(h, hashOf(i)) }); {
		case found:
			record := records[i*recordSize:]
			return int64(binary.BigEndian.Uint64(record)), int64(binary.BigEndian.Uint64(record[recordSize:])), nil
		case i == 0:
			hi, ceiling = start, hashOf(0)
		case i == int(n):
			lo, floor = start+n, hashOf(i-1)
		default:
			return 0, 0, nil
		}
	}
	return 0, 0, nil
}

// records returns n records and the count that follows them.
func (s *Set) records(start, n int64) ([]byte, error) {
	offset, size := start*recordSize, n*recordSize+countSize
	if s.scratch.Size() == 0 {
		return s.table[offset : offset+size], nil
	}
	return s.table[:size], s.scratch.Read(s.table[:size], offset)
}
