package rowhash

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/sdk/column"
)

const null = "NULL"

func of(kind column.Kind) column.Type { return column.Type{Kind: kind} }

// vector parses values. For a list type they are the elements of its one list.
func vector(t column.Type, values ...string) *column.Vector {
	v := column.NewVector(t)
	if t.Kind == column.List {
		v.Elems = vector(t.ElemType(), values...)
		v.EndList()
		return v
	}
	for _, text := range values {
		if text == null {
			v.AppendNull()
		} else if !v.AppendText([]byte(text)) {
			panic(text)
		}
	}
	return v
}

func TestPublishedVectors(t *testing.T) {
	b := column.Batch{vector(of(column.Text), "b", ""), vector(of(column.Bool), "true", "true"), vector(of(column.Text), "a", null)}
	hashes := column.NewVector(of(column.Int64))
	NewHasher([]int{2, 0}).Append(hashes, b)
	if got := column.Values[int64](hashes); !slices.Equal(got, []int64{-7527003277948829337, -5099907639937407564}) {
		t.Errorf("got %d", got)
	}
}

func TestHashText(t *testing.T) {
	for kind, texts := range map[column.Kind][]string{
		column.Float64: {"0.0", "-0.0", "1.0", "0.1", "0.00001", "9.9e-6", "1.5e-7", "9999999999999998.0", "1e16", "-1.2e300", "5e-324", "NaN", "inf", "-inf"},
		column.Float32: {"0.1", "0.000001", "9e-7", "9999999000000.0", "1e13"},
		column.Time:    {"00:00:00", "10:00:00.100", "10:00:00.000100"},

		column.Timestamp:     {"2000-01-01T00:00:00", "1969-12-31T23:59:59.999"},
		column.TimestampTZNS: {"2000-01-01T00:00:00Z", "2000-01-01T00:00:00.001Z", "2000-01-01T00:00:00.000010Z", "2000-01-01T00:00:00.000000100Z"},
	} {
		v := vector(of(kind), texts...)
		for i, want := range texts {
			if got := appendText([]byte("e000."), v, i); string(got) != "e000."+want {
				t.Errorf("%s: got %s, want %s", kind, got[5:], want)
			}
		}
	}
	if got := appendText(nil, vector(of(column.UUID), "00112233-4455-6677-8899-AABBCCDDEEFF"), 0); string(got) != "00112233445566778899aabbccddeeff" {
		t.Errorf("uuid: got %s", got)
	}
	list := vector(column.ListOf(of(column.Int32)), "12", null)
	if got := appendCell(nil, list, 0); string(got) != "\x01\x02\x00\x00\x00"+"\x01\x02\x00\x00\x0012"+"\x00" {
		t.Errorf("list: got %q", got)
	}
}

// Stored incremental state holds digests: if this fails, upgraded exports repeat rows.
func TestDigestNeverChanges(t *testing.T) {
	b := column.Batch{
		vector(of(column.Bool), "true"), vector(of(column.Int16), "-2"), vector(of(column.Date), "2024-01-01"),
		vector(of(column.Float64), "1.5"), vector(column.DecimalOf(12, 2), "-0.50"), vector(of(column.Text), "a"),
		vector(of(column.Text), null), vector(column.ListOf(of(column.Text)), "", null),
	}
	digest := NewDigester([]int{0, 1, 2, 3, 4, 5, 6, 7}).Row(b, 0)
	if got := fmt.Sprintf("%x", digest.Bytes()); got != "f5571a194ac013aa6ce83de04efcee9b" {
		t.Errorf("got %s", got)
	}
}

func TestDigestsAreEqualOnlyForEqualRows(t *testing.T) {
	texts := rapid.SampledFrom([]string{null, "", "a", "b", "ab", "\x00"})
	rapid.Check(t, func(t *rapid.T) {
		b := column.NewBatch([]column.Field{{Type: of(column.Text)}, {Type: column.ListOf(of(column.Text))}, {Type: of(column.Int32)}})
		for range rapid.IntRange(1, 200).Draw(t, "rows") {
			b[0].AppendFrom(vector(of(column.Text), texts.Draw(t, "text")), 0)
			b[1].AppendFrom(vector(b[1].Type, rapid.SliceOfN(texts, 0, 2).Draw(t, "list")...), 0)
			b[2].AppendInt(rapid.Int64Range(0, 1).Draw(t, "number"))
		}
		// These NULLs hide values.
		for _, v := range b[1:] {
			v.Valid = rapid.SliceOfN(rapid.Byte(), 0, 25).Draw(t, "valid")
		}
		d := NewDigester([]int{0, 1, 2})
		byRow, byDigest := map[string]xxh3.Uint128{}, map[xxh3.Uint128]string{}
		for i, digest := range d.Append(nil, b, 0, b.Rows()) {
			row := string(appendCell(appendCell(appendCell(nil, b[0], i), b[1], i), b[2], i))
			if _, ok := byRow[row]; !ok {
				byRow[row] = digest
			}
			if _, ok := byDigest[digest]; !ok {
				byDigest[digest] = row
			}
			if byRow[row] != digest || byDigest[digest] != row || d.Row(b, i) != digest {
				t.Fatalf("row %d, %q, has the wrong digest", i, row)
			}
		}
	})
}
