package portal

import "io"

const (
	bufferSize = 256 << 10
	// keptSize is the largest buffer that outlives the row that needed it.
	keptSize = 4 << 20
)

// Buffer holds what was read from one connection. The zero Buffer is ready to use.
type Buffer struct {
	data       []byte
	start, end int
}

func (b *Buffer) unread() []byte { return b.data[b.start:b.end] }

// fill reads until n bytes are unread.
func (b *Buffer) fill(r io.Reader, n int) error {
	if b.end-b.start >= n {
		return nil
	}
	unread := b.unread()
	if n > len(b.data) || len(b.data) > keptSize && n <= bufferSize {
		// The slack saves rows of much the same size from growing it again.
		b.data = make([]byte, max(n+n/8, bufferSize))
	}
	b.start, b.end = 0, copy(b.data, unread)
	read, err := io.ReadAtLeast(r, b.data[b.end:], n-b.end)
	b.end += read
	return err
}

// shrink empties b, and lets go of more memory than an idle connection should hold.
func (b *Buffer) shrink() {
	if b.start, b.end = 0, 0; len(b.data) > bufferSize {
		b.data = nil
	}
}
