package main

import (
	"database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"modernc.org/sqlite"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

// Dates are text in many spellings, whose order is not that of time. They are compared
// in one spelling, by the parser that exports them. SQLite's own stops at milliseconds.
func init() {
	sqlite.MustRegisterDeterministicScalarFunction("rivet_instant", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		if args[0] == nil {
			return nil, nil
		}
		text, _ := args[0].(string)
		if instant, ok := sortableInstant(text); ok {
			return instant, nil
		}
		return nil, errors.New(undatedKey + misfit(fmt.Sprint(args[1]), args[0]))
	})
}

// undatedKey marks the error of rivet_instant, which SQLite passes on as text.
const undatedKey = "rivet_instant: "

const instantLayout = "2006-01-02T15:04:05.000000000"

func sortableInstant(text string) (string, bool) {
	t, ok := column.ParseTime([]byte(text))
	return t.Format(instantLayout), ok && t.Year() >= 0 && t.Year() <= 9999
}

func keyExpr(expr string, key sdk.Column) string {
	if !key.Type.Kind.IsDated() {
		return expr
	}
	return fmt.Sprintf("rivet_instant(%s, '%s')", expr, strings.ReplaceAll(key.Name, "'", "''"))
}

func misfit(key string, value any) string {
	if blob, ok := value.([]byte); ok {
		return fmt.Sprintf("%q holds the blob %.40x", key, blob)
	}
	return fmt.Sprintf("%q holds %.80q", key, fmt.Sprint(value))
}

func unusableKey(misfit string) error {
	return fail.Refused.Errorf("the key column %s, which is not of its declared type", misfit).
		WithCode("RIVET_SOURCE_VALUE_UNREPRESENTABLE").WithRemedy("mend that value, or choose another key column")
}

// textAffinity matches the declared types whose numbers SQLite stores as text.
var textAffinity = regexp.MustCompile(`char|clob|text`)

func holdsOnlyText(key sdk.Column) bool {
	return textAffinity.MatchString(key.Native) && !strings.Contains(key.Native, "int")
}

func bind(n int, key sdk.Column, text string) (placeholder string, arg any, err error) {
	ok := true
	switch kind := key.Type.Kind; {
	case kind.IsDated():
		arg, ok = sortableInstant(text)
		// A computed bound may lie outside the years that a key can have.
		if t, parsed := column.ParseTime([]byte(text)); parsed && !ok {
			if arg, ok = "after all", true; t.Year() < 0 {
				arg = ""
			}
		}
	case kind.IsNumber():
		// 5.00 is the integer 5 too, whose digits a real may not hold.
		whole, fraction, _ := strings.Cut(text, ".")
		if arg, err = strconv.ParseInt(whole, 10, 64); err != nil || kind.IsFloat() || strings.Trim(fraction, "0") != "" {
			arg, err = strconv.ParseFloat(text, 64)
		}
		ok = err == nil
	case holdsOnlyText(key):
		arg = text
	default:
		arg = parseAny(text)
	}
	if !ok {
		return "", nil, fmt.Errorf("%q is not a bound for the %s column %q", text, key.Type, key.Name)
	}
	return "?" + strconv.Itoa(n), arg, nil
}

// spellBound is the text that bind turns back into value.
func spellBound(key sdk.Column, value any) (string, error) {
	kind := key.Type.Kind
	switch x := value.(type) {
	case int64:
		return strconv.FormatInt(x, 10), nil
	case float64:
		if !kind.IsInteger() {
			return string(appendReal(nil, x)), nil
		}
	case []byte:
		if !kind.IsNumber() && !holdsOnlyText(key) {
			return blobLiteral(x), nil
		}
	case string:
		switch {
		case kind.IsNumber() || !utf8.ValidString(x):
		case kind == column.Date:
			return strings.TrimSuffix(x, "T00:00:00.000000000"), nil
		case kind.IsDated() && strings.HasSuffix(x, "000"):
			return x[:len(x)-3], nil
		case holdsOnlyText(key) || parseAny(x) == any(x):
			return x, nil
		default:
			return "'" + x + "'", nil
		}
	}
	return "", unusableKey(misfit(key.Name, value))
}

var realSpelling = regexp.MustCompile(`^-?(\d+(\.\d+)?(e[-+]\d+)?|Inf)$`)

// parseAny reads the bound of a column that mixes numbers, text and blobs, which SQLite
// orders in that way. Text is in quotes only where it could be taken for another.
func parseAny(text string) any {
	if realSpelling.MatchString(text) {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return n
		}
		if x, err := strconv.ParseFloat(text, 64); err == nil {
			return x
		}
	}
	body, quoted := strings.CutSuffix(text, "'")
	if digits, ok := strings.CutPrefix(body, "x'"); ok && quoted {
		if blob, err := hex.DecodeString(digits); err == nil {
			return blob
		}
	}
	if body, ok := strings.CutPrefix(body, "'"); ok && quoted {
		return body
	}
	return text
}
