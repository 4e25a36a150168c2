package spill

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/fail"
)

// anyHash mixes repeats, near misses and extremes with uniform values.
var anyHash = rapid.Custom(func(t *rapid.T) xxh3.Uint128 {
	if rapid.Bool().Draw(t, "uniform") {
		return xxh3.Hash128([]byte{rapid.Byte().Draw(t, "seed")})
	}
	half := rapid.OneOf(rapid.SampledFrom([]uint64{0, 1, 1 << 63, math.MaxUint64}), rapid.Uint64())
	return xxh3.Uint128{Hi: half.Draw(t, "hi"), Lo: half.Draw(t, "lo")}
})

func inOrder(hashes []xxh3.Uint128) []xxh3.Uint128 {
	return slices.SortedFunc(slices.Values(hashes), func(a, b xxh3.Uint128) int {
		return slices.Compare([]uint64{a.Hi, a.Lo}, []uint64{b.Hi, b.Lo})
	})
}

func sequence[T any](values ...T) func(func(T, error) bool) {
	return func(yield func(T, error) bool) {
		for _, value := range values {
			if !yield(value, nil) {
				return
			}
		}
	}
}

func collect[T any](seq func(func(T, error) bool)) (values []T, err error) {
	for value, err := range seq {
		if err != nil {
			return values, err
		}
		values = append(values, value)
	}
	return values, nil
}

func uniform(n int) []xxh3.Uint128 {
	random := rand.New(rand.NewPCG(1, 2))
	hashes := make([]xxh3.Uint128, n)
	for i := range hashes {
		hashes[i] = xxh3.Uint128{Hi: random.Uint64(), Lo: random.Uint64()}
	}
	return hashes
}

func TestSorterAgreesWithSlicesSort(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		s := NewSorter(dir)
		defer s.Close()
		s.runLength, s.fanIn = rapid.IntRange(1, 80).Draw(t, "runLength"), rapid.IntRange(2, 5).Draw(t, "fanIn")
		var added []xxh3.Uint128
		for range 3 {
			for _, h := range rapid.SliceOfN(anyHash, rapid.IntRange(0, 100).Draw(t, "least"), 200).Draw(t, "hashes") {
				if err := s.Add(h); err != nil {
					t.Fatal(err)
				}
				added = append(added, h)
			}
			for range s.Sorted() {
				break
			}
			got, err := collect(s.Sorted())
			if err != nil || !slices.Equal(got, inOrder(added)) || s.Len() != int64(len(added)) {
				t.Fatalf("got %v, %v", got, err)
			}
		}
	})
}

func TestSetAgreesWithAMap(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.SliceOfN(anyHash, rapid.IntRange(0, 100).Draw(t, "least"), 200).Draw(t, "members")
		s, err := newSet(dir, sequence(inOrder(members)...), setLimits{
			memory: rapid.IntRange(1, 4000).Draw(t, "memory"),
			index:  2 * rapid.IntRange(1, 4).Draw(t, "index"),
			window: rapid.Int64Range(1, 5).Draw(t, "window"),
		})
		if err != nil || s.Len() != int64(len(members)) {
			t.Fatal(s, err)
		}
		defer s.Close()
		for range 2 {
			left := map[xxh3.Uint128]int{}
			for _, h := range members {
				left[h]++
			}
			asked := slices.Concat(members, members, rapid.SliceOf(anyHash).Draw(t, "others"))
			for _, h := range rapid.Permutation(asked).Draw(t, "order") {
				if got, err := s.Take(h); err != nil || got != (left[h] > 0) {
					t.Fatalf("Take(%v) = %v, %v with %d left", h, got, err, left[h])
				}
				left[h]--
			}
			s.Reset()
		}
	})
}

func TestRealLimitsThroughBlocksWithAMillionRepeats(t *testing.T) {
	dir := t.TempDir()
	hashes := uniform(200_000)
	hashes = append(hashes, slices.Repeat(hashes[:1], 1_000_000)...)
	sorter := NewSorter(dir)
	defer sorter.Close()
	for _, h := range hashes {
		if err := sorter.Add(h); err != nil {
			t.Fatal(err)
		}
	}
	blocks, err := collect(Encode(sorter.Sorted()))
	if err != nil || len(blocks[0]) != BlockSize {
		t.Fatal(len(blocks), err)
	}
	set, err := NewSet(dir, Decode(sequence(blocks...)))
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	for i, h := range hashes {
		if ok, err := set.Take(h); !ok || err != nil {
			t.Fatalf("hash %d: %v, %v", i, ok, err)
		}
	}
	if ok, _ := set.Take(hashes[0]); ok {
		t.Error("took one more than was there")
	}
	if runtime.GOOS != "windows" {
		if names, _ := os.ReadDir(dir); len(names) > 0 || set.scratch.Size() == 0 {
			t.Errorf("want %d bytes in a file with no name, got %v", set.scratch.Size(), names)
		}
	}
}

func TestAFailedSpillIsNeverTakenForFewerHashes(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s := NewSorter(file)
	s.runLength = 2
	var addErr error
	for _, h := range uniform(5) {
		addErr = s.Add(h)
	}
	if got, err := collect(s.Sorted()); addErr == nil || err == nil || len(got) > 0 || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v, %v, %v", got, addErr, err)
	}
}

func TestBadInputIsRefused(t *testing.T) {
	low, high := xxh3.Uint128{Lo: 9}, xxh3.Uint128{Hi: 1}
	if _, err := NewSet(t.TempDir(), sequence(high, low)); !errors.Is(err, errUnsorted) {
		t.Errorf("unsorted set: %v", err)
	}
	for name, blocks := range map[string][][]byte{
		"cut":     {appendHash(nil, low)[:15]},
		"swapped": {appendHash(nil, high), appendHash(nil, low)},
	} {
		if _, err := NewSet(t.TempDir(), Decode(sequence(blocks...))); fail.ClassOf(err) != fail.Integrity {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(make([]byte, 2*hashSize), make([]byte, hashSize))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		hashes, err := collect(Decode(sequence(first, second)))
		if err != nil {
			return
		}
		blocks, _ := collect(Encode(sequence(inOrder(hashes)...)))
		if !slices.Equal(slices.Concat(blocks...), slices.Concat(first, second)) {
			t.Fatal("accepted blocks that Encode would not write")
		}
	})
}

func BenchmarkSortFiveMillion(b *testing.B) {
	hashes := uniform(5_000_000)
	b.ReportAllocs()
	for b.Loop() {
		s := NewSorter(b.TempDir())
		for _, h := range hashes {
			_ = s.Add(h)
		}
		for _, err := range s.Sorted() {
			if err != nil {
				b.Fatal(err)
			}
		}
		s.Close()
	}
}

func BenchmarkTakeFiveMillion(b *testing.B) {
	hashes := uniform(5_000_000)
	set, err := NewSet(b.TempDir(), new(bucketSorter).sort(hashes))
	if err != nil {
		b.Fatal(err)
	}
	defer set.Close()
	for b.Loop() {
		set.Reset()
		for _, h := range hashes {
			if ok, err := set.Take(h); !ok {
				b.Fatal(err)
			}
		}
	}
}
