package decode

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/rivet-export/rivet/sdk/column"
)

// A numeric is four 16-bit numbers (a count of digits, the weight of the first, a sign and
// a display scale) and then its digits, in base 10000, with no zeros at either end.
const (
	numericHeader = 8
	numericBase   = 10000

	signPlus          = 0x0000
	signMinus         = 0x4000
	signNaN           = 0xC000
	signInfinity      = 0xD000
	signMinusInfinity = 0xF000
)

// smallNumeric is the unscaled value of a cell of up to four digits, if it is a whole number
// below 10^precision. The precision is at most 18.
func smallNumeric(cell *[20]byte, precision, scale int) (int64, bool) {
	header, digits := binary.BigEndian.Uint64(cell[4:]), binary.BigEndian.Uint64(cell[12:])
	count, weight, sign := int(header>>48), int(int16(header>>32)), uint16(header>>16)
	if count > 4 || binary.BigEndian.Uint32(cell[:]) != uint32(numericHeader+2*count) || sign&^signMinus != 0 {
		return 0, false
	}
	digits >>= uint(64 - 16*count)
	x := digits>>48*1e12 + digits>>32&0xFFFF*1e8 + digits>>16&0xFFFF*1e4 + digits&0xFFFF
	var rest uint64
	// Each divisor is a constant, which the compiler turns into a multiplication.
	switch exponent := 4*(weight+1-count) + scale; {
	case exponent == -2:
		x, rest = x/100, x%100
	case exponent == -1:
		x, rest = x/10, x%10
	case exponent == -3:
		x, rest = x/1000, x%1000
	case exponent >= 0 && exponent <= precision:
		rest, x = bits.Mul64(x, uint64(column.Pow10[exponent]))
	default:
		return 0, false
	}
	ok := rest == 0 && x < uint64(column.Pow10[precision])
	if sign == signMinus {
		x = -x
	}
	return int64(x), ok
}

func (f *field) numeric(b []byte) bool {
	if len(b) < numericHeader || len(b) != numericHeader+2*int(binary.BigEndian.Uint16(b)) {
		return false
	}
	weight, digits := int(int16(binary.BigEndian.Uint16(b[2:]))), b[numericHeader:]
	switch sign := binary.BigEndian.Uint16(b[4:]); sign {
	case signPlus, signMinus:
		if !appendDecimal(f.vector, digits, weight, sign == signMinus) {
			f.scratch = spellNumeric(f.scratch[:0], digits, weight, sign == signMinus)
			f.sink.Text(f.index, f.vector, f.scratch)
		}
	case signNaN:
		f.unfit("NaN")
	case signInfinity:
		f.unfit("Infinity")
	case signMinusInfinity:
		f.unfit("-Infinity")
	default:
		return false
	}
	return true
}

// uint256 has its lowest word first.
type uint256 [4]uint64

// mulAdd sets x to x*factor + term, and reports whether that fitted.
func (x *uint256) mulAdd(factor, term uint64) bool {
	for i, word := range x {
		high, low := bits.Mul64(word, factor)
		sum, carry := bits.Add64(low, term, 0)
		x[i], term = sum, high+carry
	}
	return term == 0
}

func (x *uint256) less(y *uint256) bool {
	var borrow uint64
	for i := range x {
		_, borrow = bits.Sub64(x[i], y[i], borrow)
	}
	return borrow != 0
}

var powersOfTen = func() (powers [column.MaxPrecision + 1]uint256) {
	for i, x := 0, (uint256{1}); i < len(powers); i++ {
		powers[i] = x
		x.mulAdd(10, 0)
	}
	return powers
}()

// appendDecimal appends a finite numeric, unless v's type cannot hold it.
func appendDecimal(v *column.Vector, digits []byte, weight int, negative bool) bool {
	var x uint256
	// places is how many decimal digits of the unscaled value are still to come.
	for places := 4*(weight+1) + int(v.Type.Scale); places > 0; places -= 4 {
		digit, factor := uint64(0), uint64(numericBase)
		if len(digits) > 0 {
			digit, digits = uint64(binary.BigEndian.Uint16(digits)), digits[2:]
		}
		if places < 4 {
			unit := uint64(column.Pow10[4-places])
			if digit%unit != 0 {
				return false
			}
			digit, factor = digit/unit, factor/unit
		}
		if !x.mulAdd(factor, digit) {
			return false
		}
	}
	if len(digits) > 0 || !x.less(&powersOfTen[v.Type.Precision]) {
		return false
	}
	var borrow uint64
	for _, word := range x[:v.Type.Width()/8] {
		if negative {
			word, borrow = bits.Sub64(0, word, borrow)
		}
		v.Data = binary.LittleEndian.AppendUint64(v.Data, word)
	}
	v.Len++
	return true
}

func spellNumeric(dst, digits []byte, weight int, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	dst = append(dst, "0."...)
	for ; len(digits) > 0; digits = digits[2:] {
		dst = fmt.Appendf(dst, "%04d", binary.BigEndian.Uint16(digits))
	}
	return fmt.Appendf(dst, "e%d", 4*(weight+1))
}
