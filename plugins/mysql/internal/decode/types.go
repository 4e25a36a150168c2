package decode

import (
	"fmt"

	"github.com/rivet-export/rivet/plugins/mysql/internal/wire"
	"github.com/rivet-export/rivet/sdk/column"
)

type mapping struct {
	name             string
	signed, unsigned column.Kind
}

var mappings = map[wire.Type]mapping{
	wire.Tiny:      {"tinyint", column.Int16, column.Int16},
	wire.Short:     {"smallint", column.Int16, column.Int32},
	wire.Int24:     {"mediumint", column.Int32, column.Int64},
	wire.Long:      {"int", column.Int32, column.Int64},
	wire.LongLong:  {"bigint", column.Int64, column.Uint64},
	wire.Year:      {name: "year", signed: column.Int16},
	wire.Float:     {name: "float", signed: column.Float32},
	wire.Double:    {name: "double", signed: column.Float64},
	wire.Date:      {name: "date", signed: column.Date},
	wire.Time:      {name: "time", signed: column.Time},
	wire.DateTime:  {name: "datetime", signed: column.Timestamp},
	wire.Timestamp: {name: "timestamp", signed: column.TimestampTZ},
	wire.JSON:      {name: "json", signed: column.JSON},
	wire.Enum:      {name: "enum", signed: column.Enum},
	wire.Set:       {name: "set", signed: column.Enum},
	wire.Geometry:  {name: "geometry", signed: column.Text},
	wire.Vector:    {name: "vector", signed: column.Binary},
	wire.Null:      {name: "null", signed: column.Text},
}

// Describe maps a column of a result.
func Describe(c wire.Column) column.Field {
	field := func(kind column.Kind, native string) column.Field {
		return column.Field{Name: c.Name, Type: column.Type{Kind: kind}, Native: native}
	}
	m, listed := mappings[c.Type]
	switch {
	case c.Type == wire.Tiny && c.Length == 1 && !c.Unsigned:
		return field(column.Bool, "tinyint(1)")
	case c.Type == wire.Bit && c.Length == 1:
		return field(column.Bool, "bit(1)")
	case c.Type == wire.Bit:
		return field(column.Int64, fmt.Sprintf("bit(%d)", c.Length))
	case c.Type == wire.Decimal:
		t := decimalType(c)
		return column.Field{Name: c.Name, Type: t, Native: t.String()}
	case c.Unsigned && m.unsigned != 0:
		return field(m.unsigned, m.name+" unsigned")
	case listed:
		return field(m.signed, m.name)
	case c.Binary:
		return field(column.Binary, "varbinary")
	}
	return field(column.Text, "varchar")
}

// decimalType takes the point and the sign off the display width.
func decimalType(c wire.Column) column.Type {
	precision := c.Length - min(c.Decimals, 1)
	if !c.Unsigned {
		precision--
	}
	if precision = max(precision, c.Decimals, 1); precision > column.MaxPrecision {
		return column.Type{Kind: column.Text}
	}
	return column.DecimalOf(int32(precision), int32(c.Decimals))
}
