package tdstest

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Type is a type as the server spells it, like decimal(10,2). Its values are nil, bool, int64,
// float64, *big.Rat, time.Time, []byte, a GUID's [16]byte, Variant, and string or UTF-16 []uint16.
type Type string

// Collation is that of every character column.
const Collation = "SQL_Latin1_General_CP1_CI_AS"

// Variant is a value of sql_variant.
type Variant struct {
	Type  Type
	Value any
}

// Name is t without its arguments.
func (t Type) Name() string {
	name, _, _ := strings.Cut(string(t), "(")
	return name
}

// argument is 0 for max.
func (t Type) argument(i int) int {
	_, list, _ := strings.Cut(strings.TrimSuffix(string(t), ")"), "(")
	n, _ := strconv.Atoi(append(strings.Split(list, ","), "")[i])
	return n
}

// Collated reports whether t has a collation.
func (t Type) Collated() bool {
	return strings.HasSuffix(t.Name(), "char") || strings.HasSuffix(t.Name(), "text")
}

// family is the same for types that compare with no loss and no change of order.
func (t Type) family() string {
	return cmp.Or(map[string]string{
		"tinyint": "bigint", "smallint": "bigint", "int": "bigint", "numeric": "decimal", "money": "decimal", "smallmoney": "decimal",
		"smalldatetime": "datetime", "char": "varchar", "nchar": "nvarchar",
		"binary": "varbinary", "timestamp": "varbinary", "image": "varbinary",
	}[t.Name()], t.Name())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Parse reads a value of t. A variant's text is its base type, a colon and its value.
func (t Type) Parse(text string) any {
	switch t.family() {
	case "bit":
		return text == "1"
	case "bigint":
		return must(strconv.ParseInt(text, 10, 64))
	case "real":
		return must(strconv.ParseFloat(text, 32))
	case "float":
		return must(strconv.ParseFloat(text, 64))
	case "decimal":
		x, _ := new(big.Rat).SetString(text)
		return x
	case "date":
		return must(time.Parse(time.DateOnly, text))
	case "time":
		return must(time.Parse(time.DateTime, "0001-01-01 "+text))
	case "datetime", "datetime2":
		return must(time.Parse("2006-01-02T15:04:05", text))
	case "datetimeoffset":
		return must(time.Parse(time.RFC3339, text))
	case "uniqueidentifier":
		return [16]byte(must(hex.DecodeString(strings.ReplaceAll(text, "-", ""))))
	case "varbinary":
		return must(hex.DecodeString(text[2:]))
	case "sql_variant":
		base, value, _ := strings.Cut(text, ":")
		return Variant{Type(base), Type(base).Parse(value)}
	}
	return text
}

// compare orders two values of one family, text without regard to case or trailing spaces.
func compare(a, b any) int {
	switch x := a.(type) {
	case bool:
		return strings.Compare(fmt.Sprint(x), fmt.Sprint(b))
	case int64:
		return cmp.Compare(x, b.(int64))
	case float64:
		return cmp.Compare(x, b.(float64))
	case *big.Rat:
		return x.Cmp(b.(*big.Rat))
	case time.Time:
		return x.Compare(b.(time.Time))
	case []byte:
		return bytes.Compare(x, b.([]byte))
	case [16]byte:
		return bytes.Compare(guidOrder(x), guidOrder(b.([16]byte)))
	}
	fold := func(text any) string { return strings.ToLower(strings.TrimRight(text.(string), " ")) }
	return strings.Compare(fold(a), fold(b))
}

// guidOrder puts the last group first, as the server does.
func guidOrder(id [16]byte) []byte {
	stored := swapGUID(id)
	return slices.Concat(stored[10:], stored[8:10], stored[6:8], stored[4:6], stored[:4])
}

func swapGUID(id [16]byte) [16]byte {
	slices.Reverse(id[:4])
	slices.Reverse(id[4:6])
	slices.Reverse(id[6:8])
	return id
}

// convert does the casts that our client uses. Like the server, it cuts a long string short.
func convert(value any, from, to Type, style string) any {
	if variant, ok := value.(Variant); ok {
		value, from = variant.Value, variant.Type
	}
	text, isText := value.(string)
	units, isUnits := value.([]uint16)
	switch family, size := to.family(), to.argument(0); {
	case value == nil:
	case family == "varbinary" && isText:
		return toUTF16(text)
	case family == "varbinary" && isUnits:
		return appendUnits(nil, units)
	case family == "decimal" && isText:
		return to.Parse(to.Parse(text).(*big.Rat).FloatString(to.argument(1)))
	case family == "datetime2" && from.Name() == "datetime":
		t := value.(time.Time)
		return t.Truncate(time.Second).Add(time.Duration(ticksOf(time.Duration(t.Nanosecond()))) * time.Second / 300).Round(100)
	case isText && size > 0 && len(text) > size:
		runes := []rune(text)
		return string(runes[:min(size, len(runes))])
	case family == "nvarchar" && !isText && !isUnits:
		return spell(value, from, style)
	}
	return value
}

func spell(value any, t Type, style string) string {
	switch t.Name() + style {
	case "int":
		return fmt.Sprint(value)
	case "money2":
		return value.(*big.Rat).FloatString(4)
	case "varbinary1":
		return fmt.Sprintf("0x%X", value)
	case "datetime121":
		return value.(time.Time).Format(time.DateTime + ".000")
	}
	unscripted("there is no text for %s in the style %q", t, style)
	return ""
}
