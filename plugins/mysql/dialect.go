package main

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

var quote = sqlslice.QuoteWith("`", "`")

// newDialect reads a query as a server with these SQL modes does.
func newDialect(modes []string) *sqlslice.Dialect {
	return &sqlslice.Dialect{
		Syntax: sqlslice.Syntax{
			Backslashes: !slices.Contains(modes, "NO_BACKSLASH_ESCAPES"), DoubleQuotedStrings: !slices.Contains(modes, "ANSI_QUOTES"),
			Brackets: slices.Contains(modes, "MSSQL"), Backticks: true, HashComments: true,
		},
		Quote: quote, Bind: bind, KeyExpr: keyExpr, Compare: compare, OneRow: sqlslice.LimitOffset, WholeBranches: true,
		// IS NULL is also true of a zero date in a NOT NULL column.
		IsNull: "<=> NULL",
		// A subquery's temporary table turns 2024-05-00 into a zero date.
		FlatSeek: true,
	}
}

// order is the way in which a key's values are sorted, and so must be compared.
type order int

const (
	byCollation order = iota
	byBytes
	byNumber
	byFloat
	byDate
	byClock
	// byPosition is for ENUM, SET and BIT, which sort as numbers and may compare as strings.
	byPosition
)

var geometry = regexp.MustCompile(`^(geom|(multi)?(point|linestring|polygon))`)

func orderOf(key column.Field) order {
	switch kind := key.Type.Kind; {
	case kind == column.Enum || strings.HasPrefix(key.Native, "bit("):
		return byPosition
	case kind == column.Binary || geometry.MatchString(key.Native):
		return byBytes
	case kind.IsFloat():
		return byFloat
	case kind.IsNumber() || kind == column.Bool:
		return byNumber
	case kind.IsDated():
		return byDate
	case kind == column.Time:
		return byClock
	}
	return byCollation
}

func keyExpr(expr string, key column.Field) string {
	switch {
	case strings.HasPrefix(key.Native, "set"):
		// A SET compares with a number as a float, which cannot tell 64 members apart.
		return "CAST(" + expr + " AS UNSIGNED)"
	case key.Type.Kind == column.JSON:
		return "CAST(" + expr + " AS CHAR)"
	case geometry.MatchString(key.Native):
		return "CAST(" + expr + " AS BINARY)"
	}
	return expr
}

var plainDecimal = regexp.MustCompile(`^-?\d+(?:\.(\d+))?$`)

// bind gives each bound a type, because the server compares a number with a string as floats.
func bind(_ int, key column.Field, value string) (placeholder string, arg any, err error) {
	switch orderOf(key) {
	case byCollation:
		return "?", value, nil
	case byClock:
		// MySQL turns a parameter that it knows to be a TIME into midnight, if it is outside one day.
		return "CAST(CONCAT(?) AS TIME(6))", value, nil
	case byBytes:
		if _, err := hex.DecodeString(value); err == nil {
			return "UNHEX(?)", value, nil
		}
	case byDate:
		if t, ok := column.ParseTime([]byte(value)); ok {
			return "CAST(? AS DATETIME(6))", t.Format(dateTimeLayout), nil
		}
	case byFloat:
		if x, err := strconv.ParseFloat(value, 64); err == nil {
			return "CAST(? AS DOUBLE)", x, nil
		}
	case byNumber, byPosition:
		if n, err := strconv.ParseInt(value, 10, 64); err == nil {
			return "CAST(? AS SIGNED)", n, nil
		}
		if n, err := strconv.ParseUint(value, 10, 64); err == nil {
			return "CAST(? AS UNSIGNED)", n, nil
		}
		if m := plainDecimal.FindStringSubmatch(value); m != nil {
			return fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", len(m[1])), value, nil
		}
	}
	return "", nil, fmt.Errorf("%q is not a value of the key %q", value, key.Name)
}

// compare covers the bounds that a placeholder would get wrong, or make slow.
func compare(expr, op string, key column.Field, value string) string {
	switch {
	case key.Type.Kind.IsDated():
		return compareNonDate(expr, op, value)
	case strings.HasPrefix(key.Native, "enum("):
		return compareEnum(expr, op, key.Native, value)
	case strings.HasPrefix(key.Native, "year"):
		// The server takes 50 for 2050, and an index misplaces the other numbers that are no YEAR.
		if year, err := strconv.Atoi(value); err == nil && (year < 1901 || year > 2155) {
			return fmt.Sprintf("%s + 0 %s %d", expr, op, year)
		}
	}
	return ""
}

const (
	dateTimeLayout = "2006-01-02 15:04:05.000000"
	zeroDateTime   = "0000-00-00 00:00:00.000000"
)

var storedDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d(\.\d{1,6})?)?$`)

// compareNonDate compares as text with a bound such as 0000-00-00, which a cast turns into NULL.
func compareNonDate(expr, op, value string) string {
	switch t, ok := column.ParseTime([]byte(value)); {
	case ok && t.Year() > 9999:
		value = "9999-99"
	case ok && t.Year() < 0:
		value = "-"
	case ok && t.Year() == 0:
		value = t.Format(dateTimeLayout)
	case ok || !storedDate.MatchString(value):
		return ""
	default:
		value += zeroDateTime[len(value):]
	}
	return fmt.Sprintf("CAST(CONCAT(%s, SUBSTRING('%s', CHAR_LENGTH(CONCAT(%[1]s)) + 1)) AS BINARY) %[3]s '%s'", expr, zeroDateTime, op, value)
}

// compareEnum lists the positions that qualify, because an index on an ENUM serves only equality.
func compareEnum(expr, op, native, value string) string {
	const mostListed = 1000
	bound, err := strconv.Atoi(value)
	last := strings.Count(native, "','") + 1 // or more, if a label holds those characters
	if err != nil || last > mostListed {
		return ""
	}
	var positions []string
	// Position 0 is the empty value that a lax INSERT leaves.
	for position := range max(last, bound) + 1 {
		if position == bound && strings.HasSuffix(op, "=") || position < bound && op[0] == '<' || position > bound && op[0] == '>' {
			positions = append(positions, strconv.Itoa(position))
		}
	}
	if len(positions) == 0 {
		return "FALSE"
	}
	return expr + " IN (" + strings.Join(positions, ", ") + ")"
}
