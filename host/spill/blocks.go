package spill

import (
	"iter"

	"github.com/zeebo/xxh3"

	"github.com/rivet-export/rivet/sdk/fail"
)

// BlockSize is the size in bytes of every block but the last.
const BlockSize = 256 << 10

// Blocks is an encoded [Hashes]: 16 big-endian bytes for each hash. An error ends it.
type Blocks = iter.Seq2[[]byte, error]

// Encode packs sorted into blocks, which the caller may keep. No hashes give no blocks.
func Encode(sorted Hashes) Blocks {
	return encode(sorted, func() []byte { return make([]byte, 0, BlockSize) })
}

// encode fills each buffer to its capacity.
func encode(sorted Hashes, buffer func() []byte) Blocks {
	return func(yield func([]byte, error) bool) {
		var block []byte
		for h, err := range sorted {
			if err != nil {
				yield(nil, err)
				return
			}
			if len(block) == cap(block) {
				if len(block) > 0 && !yield(block, nil) {
					return
				}
				block = buffer()
			}
			block = appendHash(block, h)
		}
		if len(block) > 0 {
			yield(block, nil)
		}
	}
}

// Decode undoes [Encode]. A block that is cut short or out of order is an error.
func Decode(blocks Blocks) Hashes {
	return func(yield func(xxh3.Uint128, error) bool) {
		var previous xxh3.Uint128
		for block, err := range blocks {
			if err == nil && len(block)%hashSize != 0 {
				err = fail.Integrity.Errorf("a stored block of row hashes has %d bytes, which is no multiple of %d", len(block), hashSize)
			}
			if err != nil {
				yield(xxh3.Uint128{}, err)
				return
			}
			for ; len(block) > 0; block = block[hashSize:] {
				h := hashAt(block)
				if less(h, previous) {
					yield(xxh3.Uint128{}, fail.Integrity.Errorf("a stored block is damaged: %w", errUnsorted))
					return
				}
				if previous = h; !yield(h, nil) {
					return
				}
			}
		}
	}
}
