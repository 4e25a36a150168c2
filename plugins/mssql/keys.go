package main

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-sql/civil"
	mssql "github.com/microsoft/go-mssqldb"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/fail"
)

// keyTypes are the types that can be ordered and bound, highest precedence first.
var keyTypes = []string{
	"hierarchyid", "datetimeoffset", "datetime2", "datetime", "smalldatetime", "date", "time",
	"float", "real", "decimal", "numeric", "money", "smallmoney", "bigint", "int", "smallint", "tinyint", "bit",
	"timestamp", "uniqueidentifier", "nvarchar", "nchar", "varchar", "char", "varbinary", "binary",
}

func (n native) canBeKey() bool { return slices.Contains(keyTypes, n.name) }

func coalesced(columns []sdk.Column) sdk.Column {
	rank := func(c sdk.Column) int { return slices.Index(keyTypes, nativeOf(c).name) }
	return slices.MinFunc(columns, func(a, b sdk.Column) int { return cmp.Compare(rank(a), rank(b)) })
}

func selectKey(expr string, key sdk.Column) string {
	if nativeOf(key).comesAsUTF16() {
		return utf16Of(expr, false)
	}
	return expr
}

func spellBound(key sdk.Column, value any) (string, error) {
	switch x := value.(type) {
	case float64:
		return strconv.FormatFloat(x, 'g', -1, 8*key.Type.Width()), nil
	case time.Time:
		return spellTime(key, x), nil
	case []byte:
		return spellBytes(key, x)
	}
	return fmt.Sprint(value), nil
}

func spellTime(key sdk.Column, t time.Time) string {
	switch kind := key.Type.Kind; {
	case kind == column.Date:
		return t.Format(time.DateOnly)
	case kind == column.Time:
		return t.Format(clockLayout)
	case kind.IsZoned():
		return t.UTC().Format(time.RFC3339Nano)
	}
	return strings.TrimSuffix(t.UTC().Format(time.RFC3339Nano), "Z")
}

func spellBytes(key sdk.Column, b []byte) (string, error) {
	switch {
	case key.Type.Kind == column.Decimal:
		return string(b), nil
	case key.Type.Kind == column.UUID:
		var id mssql.UniqueIdentifier
		err := id.Scan(b)
		return strings.ToLower(id.String()), err
	case !nativeOf(key).comesAsUTF16():
		return string(appendHex(nil, b)), nil
	}
	text, paired := appendUTF8(nil, b)
	if !paired {
		return "", fail.Permanent.Errorf("the key column %q has the value %q, which holds half a surrogate pair", key.Name, text).
			WithRemedy("mend that value, or use another key")
	}
	return string(text), nil
}

// bind gives a bound the widest type of its key's own family. Across families the server would
// convert the column instead: a datetime would gain digits, and a varchar another sort order.
func bind(n int, key sdk.Column, value string) (placeholder string, arg any, err error) {
	placeholder = "@p" + strconv.Itoa(n)
	switch t, kind := nativeOf(key), key.Type.Kind; {
	case kind == column.Bool:
		arg, err = strconv.ParseBool(value)
	case kind.IsInteger():
		arg, err = strconv.ParseInt(value, 10, 64)
	case kind.IsFloat():
		var x float64
		if x, err = strconv.ParseFloat(value, 8*key.Type.Width()); kind == column.Float32 {
			arg = float32(x)
		} else {
			arg = x
		}
	case kind == column.Decimal:
		placeholder, err = castDecimal(placeholder, value)
		arg = value
	case kind == column.Time:
		arg, err = civil.ParseTime(value)
	case kind.IsDated():
		arg, err = datedArg(t, value)
	case kind == column.UUID:
		var id mssql.UniqueIdentifier
		err = id.Scan(value)
		arg = id
	case !t.comesAsUTF16():
		arg, err = hex.DecodeString(strings.TrimPrefix(value, "0x"))
	default:
		placeholder, arg = castText(placeholder, t, value), value
	}
	if err != nil {
		err = fail.Permanent.Errorf("%q is not a value of the %s column %q", value, key.Native, key.Name).
			WithRemedy("if the column's type has changed, run `rivet state reset` for this export")
	}
	return placeholder, arg, err
}

var (
	errMisspelt    = errors.New("misspelt")
	decimalLiteral = regexp.MustCompile(`^-?\d+(?:\.(\d+))?$`)
)

// castDecimal keeps the bound's own scale, so nothing is rounded.
func castDecimal(placeholder, value string) (string, error) {
	m := decimalLiteral.FindStringSubmatch(value)
	if m == nil {
		return "", errMisspelt
	}
	return fmt.Sprintf("CAST(%s AS decimal(38, %d))", placeholder, len(m[1])), nil
}

func datedArg(n native, value string) (any, error) {
	t, ok := column.ParseTime([]byte(value))
	switch {
	case !ok:
		return nil, errMisspelt
	case n.name == "date":
		return civil.DateOf(t), nil
	case n.name == "datetime2":
		return civil.DateTimeOf(t), nil
	case n.name == "datetimeoffset":
		return mssql.DateTimeOffset(t), nil
	}
	return mssql.DateTime1(t), nil
}

func castText(placeholder string, n native, value string) string {
	switch n.name {
	case "hierarchyid":
		return "CAST(" + placeholder + " AS hierarchyid)"
	case "nchar", "nvarchar":
		return placeholder
	}
	length := "8000"
	if len(value) > 4000 {
		length = "max"
	}
	// The collation picks the code page, which is not always the database's.
	return fmt.Sprintf("CAST(CAST(%s AS nvarchar(max)) COLLATE %s AS varchar(%s))", placeholder, cmp.Or(n.collation, "DATABASE_DEFAULT"), length)
}
