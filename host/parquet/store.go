package parquet

import (
	"bufio"

	"github.com/rivet-export/rivet/host/scratch"
)

// tailBytes of a row group stay in memory, so a small file needs no scratch space.
const tailBytes = 1 << 20

// pageStore holds the compressed pages of one row group. They come in the order of their
// rows and must go out column by column, and a row group may be of any size.
type pageStore struct {
	file scratch.File
	tail []byte
}

type span struct{ start, size int64 }

func (s *pageStore) size() int64 { return s.file.Size() + int64(len(s.tail)) }

func (s *pageStore) reset() {
	s.file.Rewind()
	s.tail = s.tail[:0]
}

func (s *pageStore) add(header, body []byte) (span, error) {
	page := span{s.size(), int64(len(header) + len(body))}
	s.tail = append(s.tail, header...)
	// Once there is a file, copying a large page through memory would gain nothing.
	if len(s.tail)+len(body) <= tailBytes && (s.file.Size() == 0 || len(body) < inlineBytes) {
		s.tail = append(s.tail, body...)
		return page, nil
	}
	err := s.file.Append(s.tail)
	if s.tail = s.tail[:0]; err == nil {
		err = s.file.Append(body)
	}
	return page, err
}

// writeTo writes pages in the given order.
func (s *pageStore) writeTo(out *bufio.Writer, pages []span) error {
	for _, page := range pages {
		for at, end := page.start, page.start+page.size; at < end; {
			if out.Available() == 0 {
				if err := out.Flush(); err != nil {
					return err
				}
			}
			var piece []byte
			if inFile := min(end, s.file.Size()) - at; inFile > 0 {
				piece = out.AvailableBuffer()[:min(inFile, int64(out.Available()))]
				if err := s.file.Read(piece, at); err != nil {
					return err
				}
			} else {
				piece = s.tail[at-s.file.Size() : end-s.file.Size()]
			}
			if _, err := out.Write(piece); err != nil {
				return err
			}
			at += int64(len(piece))
		}
	}
	return nil
}

// flusher writes one finished row group while the next is being encoded.
type flusher struct {
	store *pageStore
	done  chan error
}

// start takes a full store, and returns an empty one. The previous group must have been waited for.
func (f *flusher) start(out *bufio.Writer, full *pageStore, pages []span) (empty *pageStore) {
	done := make(chan error, 1)
	go func() { done <- full.writeTo(out, pages) }()
	empty, f.store, f.done = f.store, full, done
	return empty
}

func (f *flusher) wait() (err error) {
	if f.done != nil {
		err, f.done = <-f.done, nil
	}
	return err
}
