package column

import (
	"bytes"
	"math"
	"math/big"
	"slices"
	"strconv"
)

// number is the decimal number whole.fraction times 10^exponent.
type number struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func scanNumber(text []byte) (n number, ok bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, text = text[0] == '-', text[1:]
	}
	n.whole, text = leadingDigits(text)
	if len(text) > 0 && text[0] == '.' {
		n.fraction, text = leadingDigits(text[1:])
	}
	if len(text) > 0 && text[0]|0x20 == 'e' {
		exponent, err := strconv.ParseInt(string(text[1:]), 10, 32)
		if err != nil {
			return n, false
		}
		n.exponent, text = int(exponent), nil
	}
	return n, len(text) == 0 && len(n.whole)+len(n.fraction) > 0
}

func leadingDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func (n number) isZero() bool {
	return len(bytes.Trim(n.whole, "0"))+len(bytes.Trim(n.fraction, "0")) == 0
}

// small is n times 10^scale, where that is plainly a whole number of 18 digits at most.
func (n number) small(scale int) (int64, bool) {
	if n.exponent != 0 || len(n.fraction) > scale || len(n.whole)+scale > 18 {
		return 0, false
	}
	var x int64
	for _, c := range n.whole {
		x = x*10 + int64(c-'0')
	}
	for _, c := range n.fraction {
		x = x*10 + int64(c-'0')
	}
	if x *= Pow10[scale-len(n.fraction)]; n.negative {
		x = -x
	}
	return x, true
}

// scaled is n times 10^scale, rounded half away from zero. A result too long for any
// type is cut to just too long, so that a huge exponent costs nothing.
func (n number) scaled(scale int) (x *big.Int, exact bool) {
	digits := bytes.TrimLeft(slices.Concat(n.whole, n.fraction), "0")
	keep := len(digits) + n.exponent + scale - len(n.fraction)
	x, exact = new(big.Int), true
	switch {
	case len(digits) == 0:
	case keep > MaxPrecision:
		x = bigPow10(MaxPrecision)
	case keep < 0:
		exact = false
	case keep >= len(digits):
		x.SetString(string(digits), 10)
		x.Mul(x, bigPow10(keep-len(digits)))
	default:
		x.SetString("0"+string(digits[:keep]), 10)
		exact = len(bytes.Trim(digits[keep:], "0")) == 0
		if digits[keep] >= '5' {
			x.Add(x, big.NewInt(1))
		}
	}
	if n.negative {
		x.Neg(x)
	}
	return x, exact
}

// Pow10 holds the powers of ten that fit an int64.
var Pow10 = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

func bigPow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// AppendInt appends x to an integer vector, or as the unscaled value of a decimal.
// If the type cannot hold x it appends nothing and returns false.
func (v *Vector) AppendInt(x int64) bool {
	switch t := v.Type; {
	case t.Kind == Int64, t.Kind == Uint64 && x >= 0:
		v.Append64(uint64(x))
	case t.Kind == Int32 && x == int64(int32(x)):
		v.Append32(uint32(x))
	case t.Kind == Int16 && x == int64(int16(x)):
		v.Append16(uint16(x))
	case t.Kind == Decimal && (t.Precision > 18 || -Pow10[t.Precision] < x && x < Pow10[t.Precision]):
		v.AppendUnscaled(x)
	default:
		return false
	}
	return true
}

// parseExact parses an integer or a decimal.
func (v *Vector) parseExact(text []byte, nearest bool) bool {
	n, ok := scanNumber(text)
	if !ok {
		sign := infinitySign(text)
		if sign == 0 {
			return false
		}
		n = number{negative: sign < 0, whole: []byte("1"), exponent: MaxPrecision}
	}
	if x, ok := n.small(int(v.Type.Scale)); ok && v.AppendInt(x) {
		return true
	}
	x, exact := n.scaled(int(v.Type.Scale))
	if lowest, highest := v.Type.limits(); x.Cmp(lowest) < 0 {
		x, exact = lowest, false
	} else if x.Cmp(highest) > 0 {
		x, exact = highest, false
	}
	if !exact && !nearest {
		return false
	}
	if x.Sign() < 0 {
		x.Add(x, new(big.Int).Lsh(big.NewInt(1), uint(8*v.width)))
	}
	value := x.FillBytes(make([]byte, v.width))
	slices.Reverse(value)
	v.AppendFixed(value)
	return true
}

func (t Type) limits() (lowest, highest *big.Int) {
	switch t.Kind {
	case Decimal:
		highest = bigPow10(int(t.Precision))
		highest.Sub(highest, big.NewInt(1))
		return new(big.Int).Neg(highest), highest
	case Uint64:
		return new(big.Int), new(big.Int).SetUint64(math.MaxUint64)
	}
	shift := 64 - 8*t.Width()
	return big.NewInt(math.MinInt64 >> shift), big.NewInt(math.MaxInt64 >> shift)
}
