package keys

import (
	"math/big"
	"testing"

	"github.com/rivet-export/rivet/sdk/column"
)

func TestStepBack(t *testing.T) {
	of := func(kind column.Kind) column.Type { return column.Type{Kind: kind} }
	for _, c := range []struct {
		column.Type
		key, back, want string
	}{
		{of(column.Int16), "-22768", "10000", "-32768"},
		{of(column.Int16), "-22769", "10000", ""},
		{of(column.Int64), "9223372036854775807", "0.5", "9223372036854775806"},
		{of(column.Uint64), "18446744073709551615", "1", "18446744073709551614"},
		{of(column.Uint64), "0", "1", ""},
		{column.DecimalOf(30, 2), "1234567890123456789012345.01", "0.015", "1234567890123456789012344.99"},
		{of(column.Float64), "1e3", "0.5", "999.5"},
		{of(column.Date), "2024-03-01", "600", "2024-02-29"},
		{of(column.Timestamp), "1970-01-01 00:00:00.25", "0.5", "1969-12-31T23:59:59.750000"},
		{of(column.TimestampTZ), "2024-01-01T02:00:00+02", "600", "2023-12-31T23:50:00.000000Z"},
		{of(column.TimestampNS), "1677-09-22T00:00:00", "864000", ""},
	} {
		back, _ := new(big.Rat).SetString(c.back)
		if got, fits := Format(c.Type, Sub(Parse(c.Type, c.key), back)); got != c.want || fits != (got != "") {
			t.Errorf("%s %s less %s: got %q, want %q", c.Type, c.key, c.back, got, c.want)
		}
	}
}

func TestSomeKeysHaveNoArithmetic(t *testing.T) {
	for key, kind := range map[string]column.Kind{"NaN": column.Decimal, "Infinity": column.Float64, "infinity": column.Date, "12": column.Text, "1/2": column.Int64} {
		if x := Parse(column.Type{Kind: kind}, key); x != nil {
			t.Errorf("%s %q parsed as %s", kind, key, x)
		}
	}
}
