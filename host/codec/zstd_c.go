//go:build libzstd

package codec

import (
	"slices"

	"github.com/DataDog/zstd"
)

type zstdEngine struct {
	ctx   zstd.Ctx
	level int
}

func newZstd(level int) (engine, error) { return &zstdEngine{zstd.NewCtx(), level}, nil }

func (e *zstdEngine) compress(dst, src []byte) ([]byte, error) {
	return e.ctx.CompressLevel(slices.Grow(dst, zstd.CompressBound(len(src))), src, e.level)
}

func (e *zstdEngine) decompress(dst, src []byte) (int, error) { return e.ctx.DecompressInto(dst, src) }
