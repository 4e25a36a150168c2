package decode

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk/column"
)

// lenient makes NULL of what does not fit.
type lenient struct{ vectors column.Batch }

func (s lenient) Value(i int, value any) { s.Text(i, s.vectors[i], value.([]byte)) }

func (lenient) Text(_ int, v *column.Vector, text []byte) {
	if !v.AppendText(text) {
		v.AppendNull()
	}
}

var errTooLarge = errors.New("too large")

func (lenient) CheckSize(_, size int) error {
	if size > 1000 {
		return errTooLarge
	}
	return nil
}

func newDecoder(columns ...wire.Column) (*Decoder, column.Batch) {
	var fields []column.Field
	for _, c := range columns {
		fields = append(fields, Describe(c))
	}
	vectors := column.NewBatch(fields)
	return New(columns, vectors, lenient{vectors}), vectors
}

// agree checks that the fast path gives what the value's text does, and returns that.
func agree(t *rapid.T, c wire.Column, cell []byte) string {
	d, vectors := newDecoder(c)
	row := []byte{0, 0}
	if c.Type.Width() == 0 {
		row = append(row, byte(len(cell)))
	}
	if err := d.Row(append(row, cell...)); err != nil {
		t.Fatal(err)
	}
	d.convert(0, cell)
	var values [2]string
	for i := range values {
		if !vectors[0].IsNull(i) {
			values[i] = string(vectors[0].Format(nil, i))
		}
	}
	if values[0] != values[1] {
		t.Fatalf("%+v: % x is %q, and through its text %q", c, cell, values[0], values[1])
	}
	return values[0]
}

func TestDatesAreThoseOfTheCalendar(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		year := rapid.OneOf(rapid.IntRange(0, 9999), rapid.SampledFrom([]int{1900, 2000, 2024})).Draw(t, "year")
		for month := range 14 {
			for _, day := range []int{0, 1, 28, 29, 30, 31} {
				cell := append(binary.LittleEndian.AppendUint16(nil, uint16(year)), byte(month), byte(day))
				want := fmt.Sprintf("%04d-%02d-%02d", year, month, day)
				if _, err := time.Parse(time.DateOnly, want); err != nil {
					want = ""
				}
				if got := agree(t, wire.Column{Type: wire.Date}, cell); got != want {
					t.Fatalf("got %q, want %q", got, want)
				}
			}
		}
	})
}

func TestFastPathsAgreeWithText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		clock := []byte{rapid.ByteMax(24).Draw(t, "hour"), rapid.ByteMax(59).Draw(t, "minute"), rapid.ByteMax(59).Draw(t, "second")}
		clock = binary.LittleEndian.AppendUint32(clock, rapid.Uint32Max(999_999).Draw(t, "micros"))
		clock = clock[:rapid.SampledFrom([]int{0, 3, 7}).Draw(t, "length")]
		agree(t, wire.Column{Type: wire.DateTime}, append([]byte{0xB1, 0x07, 12, 31}, clock...))
		agree(t, wire.Column{Type: wire.Time}, append([]byte{rapid.ByteMax(1).Draw(t, "sign"), rapid.ByteMax(1).Draw(t, "days"), 0, 0, 0}, clock...))

		for _, integer := range []wire.Type{wire.Tiny, wire.Short, wire.Long, wire.LongLong} {
			c := wire.Column{Type: integer, Unsigned: rapid.Bool().Draw(t, "unsigned"), Length: rapid.IntRange(1, 4).Draw(t, "width")}
			agree(t, c, rapid.SliceOfN(rapid.Byte(), integer.Width(), integer.Width()).Draw(t, "bytes"))
		}

		scale := rapid.IntRange(0, 4).Draw(t, "scale")
		number := rapid.StringMatching(`-?[0-9]{1,20}(\.[0-9]{1,4})?`).Draw(t, "decimal")
		agree(t, wire.Column{Type: wire.Decimal, Length: rapid.IntRange(6, 45).Draw(t, "precision"), Decimals: scale}, []byte(number))
	})
}

var everyForm = []wire.Column{
	{Type: wire.LongLong}, {Type: wire.Tiny, Length: 1}, {Type: wire.Bit, Length: 1}, {Type: wire.Bit, Length: 9}, {Type: wire.Float},
	{Type: wire.Decimal, Length: 9, Decimals: 2}, {Type: wire.Date}, {Type: wire.Time}, {Type: wire.Timestamp}, {Type: wire.String}, {Type: wire.Geometry},
}

var wholeRow = []byte("\x00\x00\x00" + "12345678" + "\x01" + "\x01\x00" + "\x02\x01\x02" + "1234" +
	"\x05-1.50" + "\x04\xe8\x07\x02\x1d" + "\x00" + "\x07\xe8\x07\x02\x1d\x01\x02\x03" + "\xfc\x02\x00hi" + "\x01\xff")

func TestOnlyAWholeRowIsTaken(t *testing.T) {
	d, _ := newDecoder(everyForm...)
	longer := append(wholeRow[:len(wholeRow):len(wholeRow)], 0)
	for n := range len(longer) + 1 {
		if err := d.Row(longer[:n]); (err == nil) != (n == len(wholeRow)) {
			t.Errorf("%d of %d bytes gave %v", n, len(wholeRow), err)
		}
	}
}

func TestOrdinaryRowsAllocateNothing(t *testing.T) {
	d, vectors := newDecoder(everyForm...)
	allocations := testing.AllocsPerRun(10, func() {
		vectors.Reset()
		if err := d.Row(wholeRow); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("a row took %v allocations", allocations)
	}
}

func TestALargeValueIsRefusedByItsLength(t *testing.T) {
	d, _ := newDecoder(wire.Column{Type: wire.Long}, wire.Column{Type: wire.String}, wire.Column{Type: wire.String})
	if err := d.CheckSizes([]byte("\x00\x001234\x02hi\xfd\x00\x00\x01x")); !errors.Is(err, errTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzRow(f *testing.F) {
	f.Add(wholeRow)
	f.Fuzz(func(t *testing.T, row []byte) {
		d, vectors := newDecoder(everyForm...)
		if d.CheckSizes(row) != nil || d.Row(row) != nil {
			return
		}
		for i, v := range vectors {
			if v.Len != 1 {
				t.Fatalf("column %d got %d values", i, v.Len)
			}
		}
	})
}
