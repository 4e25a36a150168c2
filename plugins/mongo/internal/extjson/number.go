package extjson

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"time"
)

func (e *encoder) integer(dst []byte, wrapper string, x int64) []byte {
	if !e.canonical {
		return strconv.AppendInt(dst, x, 10)
	}
	return append(strconv.AppendInt(append(dst, wrapper...), x, 10), `"}`...)
}

func (e *encoder) double(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, `{"$numberDouble":"NaN"}`...)
	case math.IsInf(f, 1):
		return append(dst, `{"$numberDouble":"Infinity"}`...)
	case math.IsInf(f, -1):
		return append(dst, `{"$numberDouble":"-Infinity"}`...)
	case e.canonical:
		return append(appendFinite(append(dst, `{"$numberDouble":"`...), f), `"}`...)
	}
	return appendFinite(dst, f)
}

// appendFinite writes a point or an exponent, so that no reader takes f for an integer.
func appendFinite(dst []byte, f float64) []byte {
	dst = strconv.AppendFloat(dst, f, 'G', -1, 64)
	const exponentFrom = 1e6
	if math.Abs(f) < exponentFrom && f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

func (e *encoder) date(dst []byte, millis int64) []byte {
	const year10000 = 253402300800000
	if e.canonical || millis < 0 || millis >= year10000 {
		return append(strconv.AppendInt(append(dst, `{"$date":{"$numberLong":"`...), millis, 10), `"}}`...)
	}
	year, month, day := time.UnixMilli(millis).UTC().Date()
	second, fraction := uint(millis/1000%86400), uint(millis%1000)
	dst = append(dst, `{"$date":"0000-00-00T00:00:00.000`...)
	text := (*[23]byte)(dst[len(dst)-23:])
	put := func(at int, x uint) { text[at], text[at+1] = '0'+byte(x/10), '0'+byte(x%10) }
	put(0, uint(year)/100)
	put(2, uint(year)%100)
	put(5, uint(month))
	put(8, uint(day))
	put(11, second/3600)
	put(14, second/60%60)
	put(17, second%60)
	if fraction == 0 {
		return append(dst[:len(dst)-len(".000")], `Z"}`...)
	}
	text[20] += byte(fraction / 100)
	put(21, fraction%100)
	return append(bytes.TrimRight(dst, "0"), `Z"}`...)
}

// decimal writes an IEEE 754 decimal128, given as its two halves.
func (e *encoder) decimal(dst []byte, high, low uint64) []byte {
	const bias, mostDigits = 6176, 34
	special := high >> 58 & 0x1F
	if special == 0x1F {
		return append(dst, "NaN"...)
	}
	if high>>63 == 1 {
		dst = append(dst, '-')
	}
	if special == 0x1E {
		return append(dst, "Infinity"...)
	}
	exponent := int(high>>49&0x3FFF) - bias
	if high>>61&3 == 3 {
		// In this form the coefficient is out of range, which the standard reads as zero.
		exponent, high, low = int(high>>47&0x3FFF)-bias, 0, 0
	}
	var buffer [40]byte
	digits := appendUint128(buffer[:0], high&(1<<49-1), low)
	if len(digits) > mostDigits {
		e.flaws |= Misread
	}
	switch point := len(digits) + exponent; {
	case exponent == 0:
		return append(dst, digits...)
	case exponent < 0 && point > 0:
		return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
	case exponent < 0 && point > -6:
		return append(append(dst, "0.00000"[:2-point]...), digits...)
	default:
		if dst = append(dst, digits[0]); len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		if dst = append(dst, 'E'); point > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(point-1), 10)
	}
}

// appendUint128 takes a number below 2^113.
func appendUint128(dst []byte, high, low uint64) []byte {
	if high == 0 {
		return strconv.AppendUint(dst, low, 10)
	}
	upper, lower := bits.Div64(high, low, 1e18)
	var padded [19]byte
	return append(strconv.AppendUint(dst, upper, 10), strconv.AppendUint(padded[:0], 1e18+lower, 10)[1:]...)
}
