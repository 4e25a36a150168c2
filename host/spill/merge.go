package spill

import (
	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/host/scratch"
)

// readSize is how many bytes of each run a merge holds.
const readSize = 16 << 10

// runReader walks through one run.
type runReader struct {
	unread run
	buffer []byte
	next   int
}

func (r *runReader) done() bool { return r.next == len(r.buffer) && r.unread.start == r.unread.end }

func (r *runReader) read(from *scratch.File) (xxh3.Uint128, error) {
	if r.next == len(r.buffer) {
		r.buffer, r.next = r.buffer[:min(int64(cap(r.buffer)), r.unread.end-r.unread.start)], 0
		if err := from.Read(r.buffer, r.unread.start); err != nil {
			return xxh3.Uint128{}, err
		}
		r.unread.start += int64(len(r.buffer))
	}
	r.next += hashSize
	return hashAt(r.buffer[r.next-hashSize:]), nil
}

// head is the lowest hash of a run that has not been yielded.
type head struct {
	hash   xxh3.Uint128
	reader int
}

// merge yields the hashes of runs, none of them empty, in order.
func merge(from *scratch.File, runs []run) Hashes {
	return func(yield func(xxh3.Uint128, error) bool) {
		readers := make([]runReader, len(runs))
		heap := make([]head, len(runs))
		for i := len(runs) - 1; i >= 0; i-- {
			readers[i] = runReader{unread: runs[i], buffer: make([]byte, 0, readSize)}
			first, err := readers[i].read(from)
			if err != nil {
				yield(first, err)
				return
			}
			sink(heap, i, head{first, i})
		}
		for yield(heap[0].hash, nil) {
			top := heap[0]
			var err error
			if reader := &readers[top.reader]; !reader.done() {
				top.hash, err = reader.read(from)
			} else if last := len(heap) - 1; last > 0 {
				top, heap = heap[last], heap[:last]
			} else {
				return
			}
			if err != nil {
				yield(top.hash, err)
				return
			}
			sink(heap, 0, top)
		}
	}
}

// sink fills the hole at heap[i] with h and restores the order below it.
// container/heap would cost an interface call for each comparison.
func sink(heap []head, i int, h head) {
	for child := 2*i + 1; child < len(heap); child = 2*i + 1 {
		if child+1 < len(heap) {
			child += int(below(heap[child+1].hash, heap[child].hash))
		}
		if !less(heap[child].hash, h.hash) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = h
}
