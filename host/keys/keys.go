// Package keys does exact arithmetic on the key values that a source spells as text.
// A number is itself, and a date or timestamp is seconds since 1970.
package keys

import (
	"math/big"
	"strconv"
	"time"

	"github.com/rivet-export/rivet/sdk/column"
)

// Day is the length of a day.
var Day = big.NewRat(86400, 1)

// Parse reads a key of type t. It is nil for a type with no arithmetic, and for a value
// such as NaN or infinity.
func Parse(t column.Type, text string) *big.Rat {
	switch {
	case t.Kind.IsNumber():
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			x, _ := new(big.Rat).SetString(text)
			return x
		}
	case t.Kind.IsDated():
		if at, ok := column.ParseTime([]byte(text)); ok {
			return OfTime(at)
		}
	}
	return nil
}

// OfTime is the key of an instant.
func OfTime(t time.Time) *big.Rat {
	return Add(big.NewRat(t.Unix(), 1), big.NewRat(int64(t.Nanosecond()), 1e9))
}

// OfDuration is the distance between two instants.
func OfDuration(d time.Duration) *big.Rat { return big.NewRat(int64(d), 1e9) }

// Add is a + b.
func Add(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }

// Sub is a - b.
func Sub(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }

// Floor rounds x down to a multiple of step.
func Floor(x, step *big.Rat) *big.Rat {
	steps := new(big.Rat).Quo(x, step)
	return steps.Mul(steps.SetInt(new(big.Int).Div(steps.Num(), steps.Denom())), step)
}

// Step is the distance between neighbouring values of t, or nil if it varies.
func Step(t column.Type) *big.Rat {
	switch k := t.Kind; {
	case k.IsInteger(), k == column.Decimal:
		return new(big.Rat).SetFrac(big.NewInt(1), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(t.Scale)), nil))
	case k == column.Date:
		return Day
	case k.IsTimestamp():
		return big.NewRat(1, 1e6) // which a nanosecond column holds too
	}
	return nil
}

// Format spells the greatest value of t that is not above x. It fails if x is out of t's range.
func Format(t column.Type, x *big.Rat) (string, bool) {
	v := column.NewVector(t)
	var fits bool
	if step := Step(t); step == nil {
		f, _ := x.Float64()
		fits = v.AppendText(strconv.AppendFloat(nil, f, 'g', -1, 64))
	} else if x = Floor(x, step); t.Kind.IsNumber() {
		fits = v.AppendText([]byte(x.FloatString(int(t.Scale))))
	} else {
		seconds := Floor(x, big.NewRat(1, 1))
		nanos := new(big.Rat).Mul(Sub(x, seconds), big.NewRat(1e9, 1))
		fits = seconds.Num().IsInt64() && v.AppendTime(time.Unix(seconds.Num().Int64(), nanos.Num().Int64()))
	}
	if !fits {
		return "", false
	}
	return string(v.Format(nil, 0)), true
}
