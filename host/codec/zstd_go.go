//go:build !libzstd

package codec

import "github.com/klauspost/compress/zstd"

type zstdEngine struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

func newZstd(level int) (engine, error) {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.EncoderLevelFromZstd(level)), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20), zstd.WithLowerEncoderMem(true), zstd.WithEncoderCRC(false),
		zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true))
	return &zstdEngine{encoder, decoder}, err
}

func (e *zstdEngine) compress(dst, src []byte) ([]byte, error) {
	return e.encoder.EncodeAll(src, dst), nil
}

func (e *zstdEngine) decompress(dst, src []byte) (int, error) {
	out, err := e.decoder.DecodeAll(src, dst[:0])
	return copy(dst, out), err
}
