package column

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// Vector is a run of values of one type. Its buffers are Arrow's, little-endian.
// The Append methods trust their caller to match the type.
type Vector struct {
	Type Type
	// Len counts the values, and Nulls those of them that are NULL.
	Len, Nulls int
	// Valid has a zero bit for each NULL. Values past its end are not NULL.
	Valid []byte
	// Data holds fixed-width values, bits, or byte strings end to end.
	Data []byte
	// Offsets has Len+1 positions in Data, or for a list in Elems.
	Offsets []int32
	Elems   *Vector

	width int
}

// NewVector returns an empty vector.
func NewVector(t Type) *Vector {
	v := &Vector{Type: t, width: t.Width()}
	if t.Kind == List {
		v.Elems = NewVector(t.ElemType())
	}
	if t.Kind == List || t.Kind.IsBytes() {
		v.Offsets = []int32{0}
	}
	return v
}

// Reset empties v and keeps its memory.
func (v *Vector) Reset() {
	v.Len, v.Nulls, v.Valid, v.Data = 0, 0, v.Valid[:0], v.Data[:0]
	if v.Offsets != nil {
		v.Offsets = v.Offsets[:1]
	}
	if v.Elems != nil {
		v.Elems.Reset()
	}
}

// AppendNull appends NULL.
func (v *Vector) AppendNull() {
	for len(v.Valid) <= v.Len>>3 {
		v.Valid = append(v.Valid, 0xFF)
	}
	v.Valid[v.Len>>3] &^= 1 << (v.Len & 7)
	v.Nulls++
	switch {
	case v.width == 8:
		v.Append64(0)
	case v.width == 4:
		v.Append32(0)
	case v.width > 0:
		v.AppendFixed(zeros[:v.width])
	case v.Offsets != nil:
		v.Offsets = append(v.Offsets, v.Offsets[v.Len])
		v.Len++
	default:
		v.AppendBool(false)
	}
}

var zeros [32]byte

// AppendBool appends to a bool vector.
func (v *Vector) AppendBool(b bool) {
	if v.Len&7 == 0 {
		v.Data = append(v.Data, 0)
	}
	var bit byte
	if b {
		bit = 1
	}
	v.Data[v.Len>>3] |= bit << (v.Len & 7)
	v.Len++
}

// Append16 appends the bits of a 2-byte value.
func (v *Vector) Append16(x uint16) {
	v.Data = append(v.Data, byte(x), byte(x>>8))
	v.Len++
}

// Append32 appends the bits of a 4-byte value. A date is days since 1970.
func (v *Vector) Append32(x uint32) {
	v.Data = append(v.Data, byte(x), byte(x>>8), byte(x>>16), byte(x>>24))
	v.Len++
}

// Append64 appends the bits of an 8-byte value. A timestamp counts from 1970.
func (v *Vector) Append64(x uint64) {
	v.Data = append(v.Data, byte(x), byte(x>>8), byte(x>>16), byte(x>>24), byte(x>>32), byte(x>>40), byte(x>>48), byte(x>>56))
	v.Len++
}

// AppendUnscaled appends the decimal x / 10^scale.
func (v *Vector) AppendUnscaled(x int64) {
	v.Data = binary.LittleEndian.AppendUint64(v.Data, uint64(x))
	for range v.width/8 - 1 {
		v.Data = binary.LittleEndian.AppendUint64(v.Data, uint64(x>>63))
	}
	v.Len++
}

// AppendFixed appends a value of Type.Width bytes, such as a UUID.
func (v *Vector) AppendFixed(b []byte) {
	v.Data = append(v.Data, b...)
	v.Len++
}

// AppendBytes appends a byte string unchecked: a text type must get UTF-8.
func (v *Vector) AppendBytes(b []byte) {
	v.Data = append(v.Data, b...)
	v.EndBytes()
}

// EndBytes appends, as one byte string, what the caller added to Data.
func (v *Vector) EndBytes() {
	v.Offsets = append(v.Offsets, int32(len(v.Data)))
	v.Len++
}

// EndList appends, as one list, what the caller added to Elems.
func (v *Vector) EndList() {
	v.Offsets = append(v.Offsets, int32(v.Elems.Len))
	v.Len++
}

// AppendFrom appends value i of src, which has v's type.
func (v *Vector) AppendFrom(src *Vector, i int) {
	switch {
	case src.IsNull(i):
		v.AppendNull()
	case v.width > 0:
		v.AppendFixed(src.Fixed(i))
	case v.Elems != nil:
		for e := src.Offsets[i]; e < src.Offsets[i+1]; e++ {
			v.Elems.AppendFrom(src.Elems, int(e))
		}
		v.EndList()
	case v.Offsets != nil:
		v.AppendBytes(src.Bytes(i))
	default:
		v.AppendBool(src.Bool(i))
	}
}

// IsNull reports whether value i is NULL.
func (v *Vector) IsNull(i int) bool {
	return i>>3 < len(v.Valid) && v.Valid[i>>3]&(1<<(i&7)) == 0
}

// Bool is value i of a bool vector.
func (v *Vector) Bool(i int) bool { return v.Data[i>>3]&(1<<(i&7)) != 0 }

// Int is value i of an integer, date, time or timestamp vector.
func (v *Vector) Int(i int) int64 {
	switch v.width {
	case 2:
		return int64(Values[int16](v)[i])
	case 4:
		return int64(Values[int32](v)[i])
	}
	return Values[int64](v)[i]
}

// Fixed is the bytes of fixed-width value i.
func (v *Vector) Fixed(i int) []byte { return v.Data[i*v.width : (i+1)*v.width] }

// Bytes is byte string i.
func (v *Vector) Bytes(i int) []byte { return v.Data[v.Offsets[i]:v.Offsets[i+1]] }

// Values views v's fixed-width data as numbers.
func Values[T int16 | int32 | int64 | uint64 | float32 | float64](v *Vector) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(v.Data))), len(v.Data)/int(unsafe.Sizeof(T(0))))
}

// Size is about the bytes that values from to to take. It depends on those values
// alone, not on the vector around them.
func (v *Vector) Size(from, to int) int {
	switch {
	case v.Elems != nil:
		return 4*(to-from) + v.Elems.Size(int(v.Offsets[from]), int(v.Offsets[to]))
	case v.Offsets != nil:
		return 4*(to-from) + int(v.Offsets[to]-v.Offsets[from])
	}
	return max(v.width, 1) * (to - from)
}

// Longest is the size of v's longest byte string or list, and 0 for other types.
func (v *Vector) Longest() int {
	longest := 0
	if v.Elems != nil {
		for i := range v.Len {
			longest = max(longest, v.Size(i, i+1))
		}
		return longest
	}
	for i := 1; i < len(v.Offsets); i++ {
		longest = max(longest, int(v.Offsets[i]-v.Offsets[i-1]))
	}
	return longest
}

// countNulls counts the zero bits among the first n of valid.
func countNulls(valid []byte, n int) int {
	set := 0
	for _, b := range valid[:n>>3] {
		set += bits.OnesCount8(b)
	}
	if n&7 != 0 {
		set += bits.OnesCount8(valid[n>>3] & (1<<(n&7) - 1))
	}
	return n - set
}

// Batch is some rows, a vector per column.
type Batch []*Vector

// NewBatch returns an empty batch of the fields' types.
func NewBatch(fields []Field) Batch {
	b := make(Batch, len(fields))
	for i, f := range fields {
		b[i] = NewVector(f.Type)
	}
	return b
}

// Rows counts b's rows.
func (b Batch) Rows() int { return b[0].Len }

// Size is about the bytes that rows from to to take.
func (b Batch) Size(from, to int) int {
	size := 0
	for _, v := range b {
		size += v.Size(from, to)
	}
	return size
}

// Reset empties b and keeps its memory.
func (b Batch) Reset() {
	for _, v := range b {
		v.Reset()
	}
}

// AppendRows appends the given rows of src, which has b's types.
func (b Batch) AppendRows(src Batch, rows []int32) {
	for c, v := range b {
		for _, row := range rows {
			v.AppendFrom(src[c], int(row))
		}
	}
}
