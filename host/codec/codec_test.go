package codec_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/host/codec"
)

func TestRoundTrip(t *testing.T) {
	for _, name := range []string{"zstd", "gzip", "snappy", "lz4", "none"} {
		c, err := codec.Get(name, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			block := bytes.Repeat(rapid.SliceOfN(rapid.Byte(), 2, 200).Draw(t, "piece"), rapid.IntRange(1, 500).Draw(t, "repeats"))
			packed, err := c.Compress([]byte("overwritten"), block)
			if err != nil {
				t.Fatal(err)
			}
			got := make([]byte, len(block)+1)
			if c.Decompress(got, packed) == nil || c.Decompress(got[2:], packed) == nil {
				t.Fatal("a wrong size went unnoticed")
			}
			if err := c.Decompress(got[1:], packed); err != nil || !bytes.Equal(got[1:], block) {
				t.Fatalf("the block changed: %v", err)
			}
		}))
	}
}

func TestLevelsTakeEffect(t *testing.T) {
	var block []byte
	for i := range 20_000 {
		block = append(block, "the quick brown fox jumps over a lazy dog"[i*i%31:][:4+i%7]...)
	}
	for name, levels := range map[string][2]int{"zstd": {1, 19}, "gzip": {0, 9}} {
		var sizes [2]int
		for i, level := range levels {
			c, err := codec.Get(name, &level)
			if err != nil {
				t.Fatal(err)
			}
			packed, err := c.Compress(nil, block)
			if sizes[i] = len(packed); err != nil {
				t.Fatal(err)
			}
		}
		if sizes[1] >= sizes[0] {
			t.Errorf("%s at levels %v gives the sizes %v", name, levels, sizes)
		}
	}
}
