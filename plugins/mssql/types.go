package main

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rivet-export/rivet/sdk"
	"github.com/rivet-export/rivet/sdk/column"
	"github.com/rivet-export/rivet/sdk/sqlslice"
)

// native is a column's type as the server names it.
type native struct {
	name string
	// size is a length, a precision or the digits of a second. It is 0 for max.
	size, scale int
	collation   string
}

// nativeSpelling admits nothing that could not go into a statement as it is.
var nativeSpelling = regexp.MustCompile(`^(\w+)(?:\((\w+)(?:, ?(\w+))?\))?(?: COLLATE (\w+))?$`)

func nativeOf(c sdk.Column) native {
	m := nativeSpelling.FindStringSubmatch(c.Native)
	if m == nil {
		return native{}
	}
	size, _ := strconv.Atoi(m[2])
	scale, _ := strconv.Atoi(m[3])
	return native{name: m[1], size: size, scale: scale, collation: m[4]}
}

// kinds leaves out the types that are exported as text. timestamp is the server's name for rowversion.
var kinds = map[string]column.Kind{
	"bit": column.Bool, "tinyint": column.Int16, "smallint": column.Int16, "int": column.Int32, "bigint": column.Int64,
	"real": column.Float32, "float": column.Float64,
	"decimal": column.Decimal, "numeric": column.Decimal, "money": column.Decimal, "smallmoney": column.Decimal,
	"date": column.Date, "time": column.Time, "datetimeoffset": column.TimestampTZ,
	"smalldatetime": column.Timestamp, "datetime": column.Timestamp, "datetime2": column.Timestamp,
	"binary": column.Binary, "varbinary": column.Binary, "image": column.Binary,
	"uniqueidentifier": column.UUID, "timestamp": column.Text,
}

func (n native) rivetType() column.Type {
	kind, listed := kinds[n.name]
	switch {
	case !listed:
		kind = column.Text
	case n.name == "money":
		return column.DecimalOf(19, 4)
	case n.name == "smallmoney":
		return column.DecimalOf(10, 4)
	case kind == column.Decimal:
		return column.DecimalOf(int32(n.size), int32(n.scale))
	case kind == column.Timestamp && n.size == 7:
		kind = column.TimestampNS
	case kind == column.TimestampTZ && n.size == 7:
		kind = column.TimestampTZNS
	}
	return column.Type{Kind: kind}
}

// comesAsUTF16 reports whether the value is selected as the bytes of an nvarchar. The driver
// would silently replace what its own code pages lack, and any half of a surrogate pair.
func (n native) comesAsUTF16() bool {
	_, listed := kinds[n.name]
	return !listed
}

func (n native) isSpatial() bool { return n.name == "geometry" || n.name == "geography" }

// selectFor is what to select for a column that is exported as the given kind.
func selectFor(c sdk.Column, as column.Kind) string {
	expr, n := dialect.Column(c.Name), nativeOf(c)
	switch {
	case n.isSpatial() && as == column.Binary:
		return "CAST(" + expr + " AS varbinary(max))"
	case n.name == "sql_variant":
		return utf16Of(variantText(expr), false)
	case n.comesAsUTF16():
		// The server handles a max type as a large object, which costs it more.
		return utf16Of(expr, strings.HasSuffix(n.name, "char") && n.size > 0 && n.size <= 4000)
	}
	return expr
}

func utf16Of(expr string, short bool) string {
	if short {
		return "CAST(CAST(" + expr + " AS nvarchar(4000)) AS varbinary(8000))"
	}
	return "CAST(CAST(" + expr + " AS nvarchar(max)) AS varbinary(max))"
}

// variantStyles are for the base types whose default conversion loses digits or garbles bytes.
var variantStyles = []struct {
	base, as string
	style    int
}{
	{"float", "float", 3}, {"real", "real", 3}, {"money", "money", 2}, {"smallmoney", "money", 2},
	{"binary", "varbinary(8000)", 1}, {"varbinary", "varbinary(8000)", 1},
	{"date", "date", 121}, {"time", "time(7)", 121}, {"smalldatetime", "datetime", 121}, {"datetime", "datetime", 121},
	{"datetime2", "datetime2(7)", 121}, {"datetimeoffset", "datetimeoffset(7)", 121},
}

func variantText(expr string) string {
	text := "CASE CAST(SQL_VARIANT_PROPERTY(" + expr + ", 'BaseType') AS nvarchar(128))"
	for _, s := range variantStyles {
		text += fmt.Sprintf(" WHEN N'%s' THEN CONVERT(nvarchar(max), CAST(%s AS %s), %d)", s.base, expr, s.as, s.style)
	}
	return text + " ELSE CAST(" + expr + " AS nvarchar(max)) END"
}

var dialect = &sqlslice.Dialect{
	Syntax:    sqlslice.Syntax{Brackets: true, NestedComments: true},
	Quote:     sqlslice.QuoteWith("[", "]"),
	Bind:      bind,
	Coalesced: coalesced,
	HoistWith: true,
	OneRow:    func(offset int64) string { return fmt.Sprintf("OFFSET %d ROWS FETCH NEXT 1 ROWS ONLY", offset) },
}
