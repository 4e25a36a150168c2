// Package codec compresses and decompresses whole blocks, as Parquet pages need.
package codec

import (
	"bytes"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"

	"github.com/rivet-export/rivet/sdk/fail"
)

// engine holds one codec's working memory, for one goroutine at a time.
type engine interface {
	// compress overwrites dst, growing it if need be.
	compress(dst, src []byte) ([]byte, error)
	// decompress writes to dst and no further, and returns the length written.
	decompress(dst, src []byte) (int, error)
}

var codecs = map[string]struct {
	lowest, usual, highest int
	start                  func(level int) (engine, error)
}{
	"zstd":   {1, 1, 22, newZstd},
	"gzip":   {0, 6, 9, func(level int) (engine, error) { return &gzipEngine{level: level}, nil }},
	"snappy": {start: func(int) (engine, error) { return snappyEngine{}, nil }},
	"lz4":    {start: func(int) (engine, error) { return &lz4Engine{}, nil }},
	"none":   {start: func(int) (engine, error) { return copyEngine{}, nil }},
}

// Codec is safe for concurrent use. The whole process shares one per name and level,
// so working memory grows with the cores and not with the streams.
type Codec struct {
	setting
	turns chan struct{}
	mu    sync.Mutex
	idle  []engine
}

type setting struct {
	name  string
	level int
}

var shared sync.Map // setting to *Codec

// Get finds zstd, gzip, snappy, lz4 (raw blocks) or none. A nil level is the usual one.
func Get(name string, level *int) (*Codec, error) {
	known, ok := codecs[name]
	s := setting{name, known.usual}
	switch {
	case !ok:
		return nil, fail.Permanent.Errorf("there is no compression %q", name).WithRemedy("use zstd, snappy, gzip, lz4 or none")
	case level == nil:
	case known.highest == 0:
		return nil, fail.Permanent.Errorf("compression %s has no levels", name).WithRemedy("remove compression_level")
	case *level < known.lowest || *level > known.highest:
		return nil, fail.Permanent.Errorf("%s has no level %d", name, *level).WithRemedy("use %d to %d", known.lowest, known.highest)
	default:
		s.level = *level
	}
	c, _ := shared.LoadOrStore(s, &Codec{setting: s, turns: make(chan struct{}, runtime.GOMAXPROCS(0))})
	return c.(*Codec), nil
}

func (c *Codec) with(work func(engine) error) (err error) {
	c.turns <- struct{}{}
	defer func() { <-c.turns }()
	var e engine
	c.mu.Lock()
	if last := len(c.idle) - 1; last >= 0 {
		e, c.idle = c.idle[last], c.idle[:last]
	}
	c.mu.Unlock()
	if e == nil {
		if e, err = codecs[c.name].start(c.level); err != nil {
			return err
		}
	}
	err = work(e)
	c.mu.Lock()
	c.idle = append(c.idle, e)
	c.mu.Unlock()
	return err
}

// Compress overwrites dst, growing it if need be. Equal input gives equal output.
func (c *Codec) Compress(dst, src []byte) ([]byte, error) {
	err := c.with(func(e engine) (err error) {
		dst, err = e.compress(dst[:0], src)
		return err
	})
	return dst, err
}

var errSize = errors.New("the block does not decompress to its stated size")

// Decompress fills dst, whose length must be that of the original.
func (c *Codec) Decompress(dst, src []byte) error {
	if len(dst) == 0 || len(src) == 0 {
		return errSize
	}
	return c.with(func(e engine) error {
		n, err := e.decompress(dst[:len(dst):len(dst)], src)
		if err == nil && n != len(dst) {
			return errSize
		}
		return err
	})
}

type copyEngine struct{}

func (copyEngine) compress(dst, src []byte) ([]byte, error) { return append(dst, src...), nil }

func (copyEngine) decompress(dst, src []byte) (int, error) {
	copy(dst, src)
	return len(src), nil
}

type snappyEngine struct{}

func (snappyEngine) compress(dst, src []byte) ([]byte, error) {
	return s2.EncodeSnappy(slices.Grow(dst, s2.MaxEncodedLen(len(src))), src), nil
}

func (snappyEngine) decompress(dst, src []byte) (int, error) {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return n, err
	}
	out, err := s2.Decode(dst, src)
	return len(out), err
}

type lz4Engine struct{ compressor lz4.Compressor }

func (e *lz4Engine) compress(dst, src []byte) ([]byte, error) {
	bound := lz4.CompressBlockBound(len(src))
	dst = slices.Grow(dst, bound)[:bound]
	n, err := e.compressor.CompressBlock(src, dst)
	return dst[:n], err
}

func (*lz4Engine) decompress(dst, src []byte) (int, error) { return lz4.UncompressBlock(src, dst) }

type gzipEngine struct {
	level  int
	writer *gzip.Writer
	reader gzip.Reader
}

func (e *gzipEngine) compress(dst, src []byte) (_ []byte, err error) {
	if e.writer == nil {
		if e.writer, err = gzip.NewWriterLevel(nil, e.level); err != nil {
			return nil, err
		}
	}
	out := bytes.NewBuffer(dst)
	e.writer.Reset(out)
	_, err = e.writer.Write(src)
	err = errors.Join(err, e.writer.Close())
	return out.Bytes(), err
}

func (e *gzipEngine) decompress(dst, src []byte) (int, error) {
	if err := e.reader.Reset(bytes.NewReader(src)); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(&e.reader, dst)
	if err != nil {
		return n, err
	}
	excess, err := io.Copy(io.Discard, io.LimitReader(&e.reader, 1))
	return n + int(excess), err
}
