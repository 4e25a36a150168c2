package decode

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/rivet-export/rivet/sdk/column"
)

// run is the fast path. It appends ordinary values and NULLs in one tight loop, and returns
// how many. It stops at any other cell, and near the end of buf, because it loads a fixed
// number of bytes before it knows a cell's size. What it leaves goes through cell.
func (f *field) run(buf []byte, cells []int) int {
	switch v := f.vector; f.form {
	case copyText, copyBytes:
		return runBytes(v, buf, cells)
	case boolean:
		return runBool(v, buf, cells)
	case bits16:
		return run16(v, buf, cells)
	case bits32:
		return run32(v, buf, cells, math.MinInt32, math.MaxInt32, 0)
	case date:
		return run32(v, buf, cells, firstDate, lastDate, epochDays)
	case bits64:
		return run64(v, buf, cells, math.MinInt64, math.MaxInt64, 0)
	case clock:
		return run64(v, buf, cells, 0, microsPerDay-1, 0)
	case timestamp:
		return run64(v, buf, cells, firstTimestamp, lastTimestamp, epochMicros)
	case uuid:
		return runUUID(v, buf, cells)
	case numeric:
		if v.Type.Width() == 16 {
			return runDecimal(v, buf, cells)
		}
	}
	return 0
}

// reserve makes room for n more values of a fixed width, and returns it.
func reserve(v *column.Vector, n, width int) []byte {
	v.Data = slices.Grow(v.Data, n*width)
	return v.Data[len(v.Data):][:n*width]
}

// commit keeps n of the reserved values.
func commit(v *column.Vector, n, width int) int {
	v.Data = v.Data[:len(v.Data)+n*width]
	v.Len += n
	return n
}

// markNull marks the value that will be r places after v's last.
func markNull(v *column.Vector, r int) {
	r += v.Len
	for len(v.Valid) <= r>>3 {
		v.Valid = append(v.Valid, 0xFF)
	}
	v.Valid[r>>3] &^= 1 << (r & 7)
	v.Nulls++
}

func runBool(v *column.Vector, buf []byte, cells []int) int {
	for r, at := range cells {
		if at+5 > len(buf) || binary.BigEndian.Uint32(buf[at:at+4]) != 1 {
			return r
		}
		v.AppendBool(buf[at+4] != 0)
		cells[r] = at + 5
	}
	return len(cells)
}

func run16(v *column.Vector, buf []byte, cells []int) int {
	out := reserve(v, len(cells), 2)
	for r, at := range cells {
		if at+6 > len(buf) {
			return commit(v, r, 2)
		}
		cell := (*[6]byte)(buf[at : at+6])
		x := binary.BigEndian.Uint16(cell[4:])
		switch binary.BigEndian.Uint32(cell[:]) {
		case 2:
			cells[r] = at + 6
		case null:
			markNull(v, r)
			x, cells[r] = 0, at+4
		default:
			return commit(v, r, 2)
		}
		binary.LittleEndian.PutUint16(out[2*r:2*r+2], x)
	}
	return commit(v, len(cells), 2)
}

func run32(v *column.Vector, buf []byte, cells []int, first, last, shift int32) int {
	out := reserve(v, len(cells), 4)
	for r, at := range cells {
		if at+8 > len(buf) {
			return commit(v, r, 4)
		}
		cell := binary.BigEndian.Uint64(buf[at : at+8])
		size, x := cell>>32, int32(cell)
		switch {
		case size == 4 && first <= x && x <= last:
			x, cells[r] = x+shift, at+8
		case size == null:
			markNull(v, r)
			x, cells[r] = 0, at+4
		default:
			return commit(v, r, 4)
		}
		binary.LittleEndian.PutUint32(out[4*r:4*r+4], uint32(x))
	}
	return commit(v, len(cells), 4)
}

func run64(v *column.Vector, buf []byte, cells []int, first, last, shift int64) int {
	out := reserve(v, len(cells), 8)
	for r, at := range cells {
		if at+12 > len(buf) {
			return commit(v, r, 8)
		}
		cell := (*[12]byte)(buf[at : at+12])
		size, x := binary.BigEndian.Uint32(cell[:]), int64(binary.BigEndian.Uint64(cell[4:]))
		switch {
		case size == 8 && first <= x && x <= last:
			x, cells[r] = x+shift, at+12
		case size == null:
			markNull(v, r)
			x, cells[r] = 0, at+4
		default:
			return commit(v, r, 8)
		}
		binary.LittleEndian.PutUint64(out[8*r:8*r+8], uint64(x))
	}
	return commit(v, len(cells), 8)
}

func runUUID(v *column.Vector, buf []byte, cells []int) int {
	out := reserve(v, len(cells), 16)
	for r, at := range cells {
		if at+20 > len(buf) || binary.BigEndian.Uint32(buf[at:at+4]) != 16 {
			return commit(v, r, 16)
		}
		*(*[16]byte)(out[16*r:]), cells[r] = [16]byte(buf[at+4:]), at+20
	}
	return commit(v, len(cells), 16)
}

func runDecimal(v *column.Vector, buf []byte, cells []int) int {
	out := reserve(v, len(cells), 16)
	precision, scale := min(int(v.Type.Precision), 18), int(v.Type.Scale)
	for r, at := range cells {
		if at+20 > len(buf) {
			return commit(v, r, 16)
		}
		cell := (*[20]byte)(buf[at : at+20])
		x, ok := smallNumeric(cell, precision, scale)
		if !ok {
			return commit(v, r, 16)
		}
		value := (*[16]byte)(out[16*r : 16*r+16])
		binary.LittleEndian.PutUint64(value[:], uint64(x))
		binary.LittleEndian.PutUint64(value[8:], uint64(x>>63))
		cells[r] = at + 4 + int(cell[3])
	}
	return commit(v, len(cells), 16)
}

func runBytes(v *column.Vector, buf []byte, cells []int) int {
	// Moving this many bytes whatever the size is quicker than calling copy.
	const short = 16
	v.Offsets = slices.Grow(v.Offsets, len(cells))
	offsets, data := v.Offsets[len(v.Offsets):][:len(cells)], v.Data
	r := 0
	for ; r < len(cells); r++ {
		at := cells[r] + 4
		if at+short > len(buf) {
			break
		}
		cell := (*[4 + short]byte)(buf[at-4 : at+short])
		size, end := binary.BigEndian.Uint32(cell[:]), len(data)
		if size <= short && end+short <= cap(data) {
			*(*[short]byte)(data[end : end+short]) = [short]byte(cell[4:])
			data, cells[r] = data[:end+int(size)], at+int(size)
		} else if size == null {
			markNull(v, r)
			cells[r] = at
		} else if uint64(size) <= uint64(len(buf)-at) {
			data, cells[r] = append(data, buf[at:at+int(size)]...), at+int(size)
		} else {
			break
		}
		offsets[r] = int32(len(data))
	}
	v.Offsets, v.Data = v.Offsets[:len(v.Offsets)+r], data
	v.Len += r
	return r
}
